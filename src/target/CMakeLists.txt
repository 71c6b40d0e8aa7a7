cuwhy_library(target SOURCES arch.cpp drivers.cpp gpus.cpp jetson.cpp jit.cpp statuses.cpp USES cuwhy_support)
