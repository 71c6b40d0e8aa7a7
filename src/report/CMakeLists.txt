cuwhy_library(report SOURCES report.cpp text.cpp json.cpp USES cuwhy_support nlohmann_json::nlohmann_json)
