cuwhy_library(report
  SOURCES
    html.cpp
    json.cpp
    merge.cpp
    pictures.cpp
    reader.cpp
    report.cpp
    sarif.cpp
    summary.cpp
    suppressions.cpp
    text.cpp
  USES cuwhy_support nlohmann_json::nlohmann_json)
