cuwhy_unit_test(target SOURCES target_test.cpp USES cuwhy_explain)
target_compile_definitions(target_test PRIVATE CUWHY_CUDA_INCLUDE="${CUWHY_CUDA_INCLUDE}")
