cuwhy_library(inspect
  SOURCES advice.cpp binary.cpp collect.cpp libraries.cpp platform.cpp render.cpp verdict.cpp wheel.cpp
  USES cuwhy_image cuwhy_report nlohmann_json::nlohmann_json ${CUWHY_LIB_z})
