cuwhy_unit_test(ptx SOURCES parser_test.cpp link_test.cpp USES cuwhy_ptx)

# Prints the units that it is given, joined, for the tests that hand the result to ptxas.
add_executable(ptx_reprint EXCLUDE_FROM_ALL reprint.cpp)
target_link_libraries(ptx_reprint PRIVATE cuwhy_ptx)
add_dependencies(test_programs ptx_reprint)
