// The routines for threads that fail to meet at a barrier or a warp-wide instruction. See plan/meetings.h.
#pragma once

#include "gpu/records.cuh"
#include "gpu/watch.h"

namespace cuwhy::gpu {

constexpr Bounds no_array = {0, 1};

extern "C" {

__device__ uint32_t cuwhy_barriers_differ(uint32_t site, uint32_t caller, uint32_t launch, uint32_t codes) {
  report(Failure::barriers_differ, codes, site, caller, launch, 0, no_array);
  return 0;
}

// Gives a mask with which the instruction can go ahead.
__device__ uint32_t cuwhy_not_in_mask(uint32_t site, uint32_t caller, uint32_t launch, uint32_t mask) {
  report(Failure::not_in_mask, 0, site, caller, launch, 0, no_array, mask);
  return 1U << thread_in_block() % 32;
}

// Waits for the absent lanes of `mask`, wherever they are. Those that have exited are no fault. Gives the lanes with
// which the instruction can go ahead.
__device__ uint32_t cuwhy_call_roll(uint32_t site, uint32_t caller, uint32_t launch, uint32_t mask, uint32_t answer) {
  const bool is_suspect = (answer & roll_is_suspect) != 0;
  for (;;) {
    const uint32_t alike = __match_any_sync(mask, answer), present = __ballot_sync(mask, true);
    if (alike == present) return mask;
    const bool has_suspect = __any_sync(mask, is_suspect);
    if (is_suspect)
      report(Failure::lanes_absent, 0, site, caller, launch, 0, no_array,
             static_cast<unsigned long long>(present & ~alike) << 32 | mask);
    // The others wait until the strays have caught up.
    if (is_suspect || !has_suspect) return alike;
  }
}
}

}  // namespace cuwhy::gpu
