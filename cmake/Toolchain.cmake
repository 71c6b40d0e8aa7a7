# For what scripts/toolchain fetches: cmake --toolchain cmake/Toolchain.cmake -DCMAKE_SYSTEM_PROCESSOR=aarch64
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSTEM_PROCESSOR)
file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/../.toolchain/${CMAKE_SYSTEM_PROCESSOR} toolchain)

set(CMAKE_C_COMPILER ${toolchain}/compiler/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/compiler/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${toolchain}/include)
file(GLOB fmt_DIR /usr/lib/*/cmake/fmt)
set(CUWHY_ROOT ${toolchain}/root)
set(CMAKE_LIBRARY_PATH ${CUWHY_ROOT}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CUWHY_ROOT})
endif()
