cuwhy_library(run SOURCES device.cpp findings.cpp folder.cpp peers.cpp process.cpp program.cpp watchdog.cpp USES cuwhy_causes cuwhy_target)
