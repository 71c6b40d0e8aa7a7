#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/result.h"

namespace cuwhy::target {

struct Gpu {
  std::string_view name;     // as --gpu takes it: "h100"
  std::string_view product;  // as the driver gives it: "NVIDIA H100 80GB HBM3"
  uint32_t sm = 0;           // compute capability: 90 for 9.0
  bool tegra = false;
  uint32_t multiprocessors = 0;
  uint64_t memory_bytes = 0;
  uint32_t threads_per_sm = 0, blocks_per_sm = 0;
  uint32_t shared_bytes_per_sm = 0, shared_bytes_per_block = 0;  // the second with opt-in
  uint32_t registers_per_block = 0;
};

// In order of capability; the usual GPU of a capability comes first.
std::span<const Gpu> known_gpus();

// By name ("h100", "orin") or by capability ("sm_87"). A failure lists the names.
Result<Gpu> find_gpu(std::string_view name);

// The usual GPU of that capability. One that we do not know gets the limits of the nearest older one.
Gpu gpu_with_capability(uint32_t sm);

}  // namespace cuwhy::target
