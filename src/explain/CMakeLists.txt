cuwhy_library(explain SOURCES calls.cpp explain.cpp kinds.cpp kinds_of_ptx.cpp kinds_of_setup.cpp usual_causes.cpp USES cuwhy_target)
