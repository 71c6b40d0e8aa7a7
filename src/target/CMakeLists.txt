cuwhy_library(target SOURCES arch.cpp drivers.cpp gpus.cpp statuses.cpp USES cuwhy_support)
