cuwhy_library(facts SOURCES channel.cpp codec.cpp filter.cpp foreign.cpp rank.cpp stack.cpp USES cuwhy_support nlohmann_json::nlohmann_json)
