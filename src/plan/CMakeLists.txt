cuwhy_library(plan
  SOURCES access.cpp alignment.cpp code.cpp derivations.cpp frames.cpp loops.cpp origins.cpp plan.cpp reach.cpp schedule.cpp
          sites.cpp texture_uses.cpp
          flow_graph.cpp footprint.cpp formula_graph.cpp formula_text.cpp formulas.cpp integer_forms.cpp linear.cpp
          shortfall.cpp
  USES cuwhy_ptx_validate cuwhy_facts)
