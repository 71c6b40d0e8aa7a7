cuwhy_unit_test(image SOURCES device_code_test.cpp USES cuwhy_image)
target_compile_definitions(image_test PRIVATE CUWHY_NVCC="${CUWHY_NVCC}")

# Links only where the compiler is Clang.
add_executable(image_fuzzer EXCLUDE_FROM_ALL fuzz_readers.cpp)
target_link_libraries(image_fuzzer PRIVATE cuwhy_inspect)
target_link_options(image_fuzzer PRIVATE -fsanitize=fuzzer)
