cuwhy_unit_test(image SOURCES device_code_test.cpp USES cuwhy_image)
target_compile_definitions(image_test PRIVATE CUWHY_NVCC="${CUWHY_NVCC}")
