cuwhy_library(cpu_engine
  SOURCES
    engine/address_space.cpp engine/decoder.cpp engine/drafts.cpp engine/grid.cpp engine/operands.cpp
    engine/program.cpp engine/scheduler.cpp
    instructions/arithmetic.cpp instructions/asynchronous.cpp instructions/atomic.cpp instructions/bits.cpp
    instructions/collective.cpp instructions/compare.cpp instructions/control.cpp instructions/convert.cpp
    instructions/floating.cpp instructions/floats.cpp instructions/half.cpp instructions/memory.cpp
    instructions/move.cpp instructions/sampler.cpp instructions/spaces.cpp instructions/system_calls.cpp
    instructions/texture.cpp
  USES cuwhy_ptx cuwhy_facts cuwhy_target cuda_headers Threads::Threads)
# Registers are untyped, a kernel's rounding must not change, and the loops over lanes must become vector code.
target_compile_options(cuwhy_cpu_engine PRIVATE
  -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(cuwhy_cpu_engine PRIVATE -march=x86-64-v3)
endif()
