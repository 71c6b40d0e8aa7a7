set(routines ${CMAKE_CURRENT_BINARY_DIR}/routines.ptx)
add_custom_command(OUTPUT ${routines}
  COMMAND ${CUWHY_NVCC} -ptx -rdc=true -std=c++17 --expt-relaxed-constexpr -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}/src
          ${CMAKE_CURRENT_SOURCE_DIR}/routines.cu -o ${routines}
  DEPENDS routines.cu abi.h meetings.cuh order.cuh races.cuh records.cuh tracking.cuh watch.h)
set_source_files_properties(routines.cpp PROPERTIES
  OBJECT_DEPENDS ${routines} COMPILE_DEFINITIONS CUWHY_ROUTINES_PTX="${routines}")

cuwhy_library(gpu
  SOURCES bounds_writer.cpp cache.cpp function_writer.cpp lower.cpp meeting_writer.cpp routines.cpp
          taint_writer.cpp test_writer.cpp tracking_writer.cpp writer.cpp ${routines}
  USES cuwhy_plan)
