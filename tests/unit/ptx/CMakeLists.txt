cuwhy_unit_test(ptx SOURCES check_test.cpp fuzz.cpp fuzzed_test.cpp link_test.cpp parser_test.cpp USES cuwhy_ptx_validate)

# For the tests that have ptxas judge what these print.
foreach(tool reprint examples)
  add_executable(ptx_${tool} EXCLUDE_FROM_ALL ${tool}.cpp)
  target_link_libraries(ptx_${tool} PRIVATE cuwhy_ptx_validate)
  add_dependencies(test_programs ptx_${tool})
endforeach()

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(ptx_fuzz EXCLUDE_FROM_ALL fuzz.cpp)
  target_link_libraries(ptx_fuzz PRIVATE cuwhy_ptx_validate -fsanitize=fuzzer)
endif()
