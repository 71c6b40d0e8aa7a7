// What a launch does to the arrays in its arguments, worked out once for each kernel, shape and set of sizes.
#pragma once

#include <unordered_map>

#include "checker/launch_log.h"
#include "plan/shortfall.h"

namespace cuwhy::checker {

struct LaunchEffects {
  struct OnBase {
    plan::Range read = {0, -1}, written = {0, -1};  // hold all such bytes, counted from the base
    std::optional<plan::Shortfall> shortfall;
  };
  std::vector<OnBase> bases;
  std::optional<plan::Footprint> footprint;  // without it, the ranges are unbounded
  bool writes_elsewhere = false;             // through pointers that are not arguments
  mutable bool is_reported = false;
};

// For one kernel. Only its first few kinds of launch are worked out, which bounds the cost.
class EffectsCache {
 public:
  explicit EffectsCache(const plan::Formulas& formulas);
  const LaunchEffects& of(const LaunchRecord& launch);

 private:
  LaunchEffects rough_;
  size_t capacity_;
  std::unordered_map<uint64_t, LaunchEffects> exact_;  // by a hash of all that they depend on
};

}  // namespace cuwhy::checker
