cuwhy_unit_test(plan SOURCES plan_test.cpp linear_test.cpp USES cuwhy_plan)

set(indexing ${CMAKE_CURRENT_BINARY_DIR}/indexing.ptx)
add_custom_command(OUTPUT ${indexing}
  COMMAND ${CUWHY_NVCC} -ptx -lineinfo -arch=sm_80 ${CMAKE_CURRENT_SOURCE_DIR}/indexing.cu -o ${indexing}
  DEPENDS indexing.cu)
cuwhy_unit_test(formulas SOURCES formulas_test.cpp ${indexing} USES cuwhy_plan)
target_compile_definitions(formulas_test PRIVATE CUWHY_INDEXING_PTX="${indexing}")
