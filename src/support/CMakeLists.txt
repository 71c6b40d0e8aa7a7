cuwhy_library(support SOURCES files.cpp text.cpp USES fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
