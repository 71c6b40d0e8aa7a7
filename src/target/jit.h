// What it costs when the driver has to compile PTX.
#pragma once

#include <cstdint>
#include <string>

#include "target/gpus.h"

namespace cuwhy::target {

struct JitEstimate {
  double least_seconds = 0, most_seconds = 0;
  uint64_t output_bytes = 0;
};

JitEstimate estimate_jit(uint64_t ptx_bytes, const Gpu& gpu);

// "7 to 14 minutes"
std::string to_text(const JitEstimate& estimate);

// "173 MB of PTX, 7 to 14 minutes"
std::string jit_cost(uint64_t ptx_bytes, const Gpu& gpu);

// The size of the driver's cache of compiled PTX, unless CUDA_CACHE_MAXSIZE is set.
inline uint64_t default_jit_cache_bytes(const Gpu& gpu) { return uint64_t{gpu.tegra ? 256U : 1024U} << 20; }

inline constexpr uint64_t kLargestJitCache = uint64_t{4} << 30;

// A runtime before this release loads, and so compiles, all of a binary's modules on its first call.
inline constexpr uint32_t kFirstLazyRuntime = 11070;

// "173 MB", "2.5 MB", "40 kB"
std::string megabytes(uint64_t bytes);

}  // namespace cuwhy::target
