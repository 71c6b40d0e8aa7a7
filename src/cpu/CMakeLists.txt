cuwhy_library(cpu_engine
  SOURCES
    engine/address_space.cpp engine/children.cpp engine/deadlock.cpp engine/decoder.cpp engine/drafts.cpp
    engine/grid.cpp engine/loop_state.cpp engine/operands.cpp engine/program.cpp engine/scheduler.cpp
    engine/simplify.cpp engine/watcher.cpp
    instructions/arithmetic.cpp instructions/asynchronous.cpp instructions/atomic.cpp instructions/bits.cpp
    instructions/collective.cpp instructions/compare.cpp instructions/control.cpp instructions/convert.cpp
    instructions/device_runtime.cpp
    instructions/floating.cpp instructions/floats.cpp instructions/half.cpp instructions/memory.cpp
    instructions/move.cpp instructions/sampler.cpp instructions/spaces.cpp instructions/system_calls.cpp
    instructions/matrix.cpp instructions/texture.cpp instructions/video.cpp
  USES cuwhy_plan cuwhy_ptx cuwhy_facts cuwhy_target cuda_headers Threads::Threads)
# Registers are untyped, a kernel's rounding must not change, and the loops over lanes must become vector code.
target_compile_options(cuwhy_cpu_engine PRIVATE
  -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(cuwhy_cpu_engine PRIVATE -march=x86-64-v3)
endif()

# cuwhy_entry_points(API FOLDER SOURCES...): writes API_exports.cpp, the exported functions around those sources.
function(cuwhy_entry_points api folder)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/entry_points.py)
  add_custom_command(OUTPUT ${api}_exports.cpp
    COMMAND Python3::Interpreter ${script} ${api} ${folder} ${CMAKE_CXX_COMPILER} ${CUWHY_CUDA_INCLUDE} ${api}_exports.cpp
    DEPENDS ${script} ${folder}/forwards.txt ${ARGN})
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${api}_exports.cpp
    PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
endfunction()

set(driver_sources
  arrays.cpp capture.cpp contexts.cpp copies.cpp devices.cpp entry.cpp events.cpp executables.cpp functions.cpp
  graphs.cpp launches.cpp linker.cpp memory.cpp modules.cpp nodes.cpp outside_writers.cpp pools.cpp streams.cpp
  textures.cpp virtual_memory.cpp)
list(TRANSFORM driver_sources PREPEND driver/)
cuwhy_entry_points(driver ${CMAKE_CURRENT_SOURCE_DIR}/driver ${driver_sources})
cuwhy_guest_library(cpu FILE libcuwhy-cpu.so EXPORTS exports.map
  SOURCES ${driver_sources} driver_exports.cpp
  USES cuwhy_jit_options cuwhy_ptx_validate cuwhy_cpu_engine ${CMAKE_DL_LIBS})
