cuwhy_library(plan
  SOURCES access.cpp alignment.cpp code.cpp derivations.cpp frames.cpp loops.cpp origins.cpp plan.cpp reach.cpp schedule.cpp
          sites.cpp texture_uses.cpp
  USES cuwhy_ptx cuwhy_facts)
