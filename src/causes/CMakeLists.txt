cuwhy_library(causes
  SOURCES
    access_findings.cpp
    argument_findings.cpp
    array_map.cpp
    bounds_causes.cpp
    coverage_findings.cpp
    deadlock_findings.cpp
    findings.cpp
    guard_causes.cpp
    index_overflow.cpp
    indexed_launch.cpp
    library_findings.cpp
    kernel_faults.cpp
    meeting_findings.cpp
    mismatches.cpp
    places.cpp
    race_findings.cpp
    shapes.cpp
    unset_findings.cpp
    source.cpp
    stall_findings.cpp
    symbols.cpp
    types.cpp
    wording.cpp
  USES cuwhy_facts cuwhy_image cuwhy_inspect cuwhy_plan cuwhy_report
       ${CUWHY_LIB_dw} ${CUWHY_LIB_elf} ${CUWHY_LIB_z} ${CUWHY_LIB_zstd} ${CUWHY_LIB_lzma} ${CUWHY_LIB_bz2})
