// What a launch needs shadows for. Most need none: an array that is only read cannot race, one that is known to be
// written has no unset bytes, and where no data decides the addresses, a launch like an earlier one does the same.
#pragma once

#include "checker/launch_log.h"

namespace cuwhy::checker {

struct ShadowNeeds {
  struct Array {
    gpu::Bounds bounds;
    plan::Use use;
    uint64_t wanted = 0;  // the bits of gpu::WatchHeader that lead to it
    bool races = false, unwritten = false;
  };
  std::vector<Array> arrays;  // in ascending order
  bool shared = false, frame = false;
  bool has_too_many_arrays = false;
  std::array<uint64_t, 2> keys = {};  // for `remember`

  bool is_empty() const { return arrays.empty() && !shared && !frame; }
};

ShadowNeeds shadow_needs(const LaunchRecord& launch);

// Once the launch has been tracked.
void remember(const LaunchRecord& launch, const ShadowNeeds& needs);

// For a checked launch that should have been tracked and is not.
void assume_outputs_written(const LaunchRecord& launch);

}  // namespace cuwhy::checker
