set(routines ${CMAKE_CURRENT_BINARY_DIR}/routines.ptx)
add_custom_command(OUTPUT ${routines}
  COMMAND ${CUWHY_NVCC} -ptx -rdc=true -std=c++17 -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}/src
          ${CMAKE_CURRENT_SOURCE_DIR}/routines.cu -o ${routines}
  DEPENDS routines.cu abi.h)
set_source_files_properties(routines_text.cpp PROPERTIES
  OBJECT_DEPENDS ${routines} COMPILE_DEFINITIONS CUWHY_ROUTINES_PTX="${routines}")

cuwhy_library(gpu
  SOURCES bounds_writer.cpp cache.cpp function_writer.cpp lower.cpp routines_text.cpp test_writer.cpp writer.cpp ${routines}
  USES cuwhy_plan)
