cuwhy_library(causes
  SOURCES
    access_findings.cpp
    findings.cpp
    places.cpp
    source.cpp
    symbols.cpp
    wording.cpp
  USES cuwhy_facts cuwhy_image cuwhy_report
       ${CUWHY_LIB_dw} ${CUWHY_LIB_elf} ${CUWHY_LIB_z} ${CUWHY_LIB_zstd} ${CUWHY_LIB_lzma} ${CUWHY_LIB_bz2})
