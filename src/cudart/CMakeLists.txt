set(sources compiler.cpp copies.cpp devices.cpp driver.cpp graphs.cpp kernels.cpp memory.cpp streams.cpp textures.cpp)
cuwhy_entry_points(runtime ${CMAKE_CURRENT_SOURCE_DIR} ${sources})
cuwhy_guest_library(cudart FILE libcudart.so.13 EXPORTS exports.map
  SOURCES ${sources} runtime_exports.cpp
  USES cuwhy_facts cuwhy_target cuda_headers ${CMAKE_DL_LIBS})
# The checking layer writes a jump over some of the entry points.
target_compile_options(cuwhy_cudart PRIVATE -fpatchable-function-entry=16 -fno-strict-aliasing)
