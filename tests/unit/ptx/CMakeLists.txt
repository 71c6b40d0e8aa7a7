cuwhy_unit_test(ptx SOURCES parser_test.cpp link_test.cpp USES cuwhy_ptx)

# For the tests that have ptxas judge what these print.
foreach(tool reprint examples)
  add_executable(ptx_${tool} EXCLUDE_FROM_ALL ${tool}.cpp)
  target_link_libraries(ptx_${tool} PRIVATE cuwhy_ptx_validate)
  add_dependencies(test_programs ptx_${tool})
endforeach()
