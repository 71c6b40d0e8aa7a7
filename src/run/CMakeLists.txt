cuwhy_library(run SOURCES device.cpp folder.cpp process.cpp program.cpp watchdog.cpp USES cuwhy_causes cuwhy_target)
