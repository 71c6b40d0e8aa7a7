cuwhy_library(run SOURCES device.cpp folder.cpp process.cpp program.cpp USES cuwhy_causes cuwhy_target)
