cuwhy_library(facts SOURCES channel.cpp codec.cpp foreign.cpp stack.cpp USES cuwhy_support nlohmann_json::nlohmann_json)
