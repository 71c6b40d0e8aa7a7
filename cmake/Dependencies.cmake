# scripts/setup installs all of these. Libraries are linked statically, so that what we build needs glibc alone.
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(name lz4 zstd dw elf z lzma bz2)
  find_library(CUWHY_LIB_${name} lib${name}.a REQUIRED)
endforeach()

# The toolkit gives the API's headers and compiles the device-side routines; nothing of it is linked.
function(is_cuda_13 verdict nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE version)
  if(NOT version MATCHES "release 13")
    set(${verdict} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(CUWHY_NVCC nvcc HINTS ${PROJECT_SOURCE_DIR}/.toolchain/cuda/bin PATHS /usr/local/cuda/bin
  VALIDATOR is_cuda_13 REQUIRED)
file(REAL_PATH ${CUWHY_NVCC} nvcc_file)
cmake_path(GET nvcc_file PARENT_PATH CUWHY_CUDA_BIN)
find_path(CUWHY_CUDA_INCLUDE cuda.h HINTS ${CUWHY_CUDA_BIN}/../include REQUIRED)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUWHY_CUDA_INCLUDE})
