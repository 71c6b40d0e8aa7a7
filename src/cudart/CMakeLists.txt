set(sources copies.cpp devices.cpp driver.cpp earlier_calls.cpp graphs.cpp kernels.cpp memory.cpp
            references.cpp streams.cpp textures.cpp)
cuwhy_entry_points(runtime ${CMAKE_CURRENT_SOURCE_DIR} ${sources})
cuwhy_guest_library(cudart FILE libcudart.so.13 EXPORTS exports.map
  SOURCES ${sources} runtime_exports.cpp
  USES cuwhy_facts cuwhy_target cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(cuwhy_cudart PRIVATE -fno-strict-aliasing)
