#include "checker/launch_effects.h"

#include <algorithm>

#include "checker/indexing.h"

namespace cuwhy::checker {
namespace {

using facts::Direction;
using plan::Range;

// The work for one kernel, in nodes and accesses evaluated.
constexpr size_t budget = 4096, fewest_launches = 2, most_launches = 32;

LaunchEffects effects_of(const plan::Formulas& formulas, std::optional<plan::Footprint> footprint) {
  LaunchEffects effects = {std::vector<LaunchEffects::OnBase>(formulas.bases.size()), std::move(footprint),
                           formulas.omits_accesses};
  for (size_t index = 0; index < formulas.accesses.size(); index++) {
    const plan::Formulas::Access& access = formulas.accesses[index];
    const Range bytes = effects.footprint ? effects.footprint->accesses[index].bytes : plan::Footprint::Access().bytes;
    const bool writes = access.direction != Direction::read;
    if (access.base < 0) {
      effects.writes_elsewhere |= writes && access.space != ptx::Space::shared;
    } else {
      Range& all = writes ? effects.bases[access.base].written : effects.bases[access.base].read;
      all = hull(all, bytes);
    }
  }
  return effects;
}

uint64_t hash_of(const LaunchRecord& launch) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 29;
  };
  for (int axis = 0; axis < 3; axis++) mix(uint64_t{launch.shape.grid[axis]} << 32 | launch.shape.block[axis]);
  for (const auto& [parameter, offset, size] : formulas_of(launch).arguments)
    mix(launch.word_at(parameter, offset) << (64 - 8 * size));
  for (const LaunchRecord::Pointer& pointer : launch.pointers) {
    const Range bytes =
        pointer.allocation ? plan::bytes_of(*pointer.allocation, pointer.value) : Range{1, pointer.value != 0};
    mix(bytes.low);
    mix(bytes.high);
  }
  return hash;
}

}  // namespace

EffectsCache::EffectsCache(const plan::Formulas& formulas)
    : rough_(effects_of(formulas, std::nullopt)),
      capacity_(
          std::clamp(budget / (formulas.nodes.size() + formulas.accesses.size()), fewest_launches, most_launches)) {}

const LaunchEffects& EffectsCache::of(const LaunchRecord& launch) {
  if (rough_.writes_elsewhere) return rough_;
  const uint64_t hash = hash_of(launch);
  if (const auto known = exact_.find(hash); known != exact_.end()) return known->second;
  if (exact_.size() == capacity_) return rough_;
  const plan::Formulas& formulas = formulas_of(launch);
  LaunchEffects effects = effects_of(formulas, footprint_of(formulas, inputs_of(launch)));
  for (size_t base = 0; base < formulas.bases.size(); base++)
    if (const LaunchRecord::Pointer* pointer = pointer_of(launch, formulas.bases[base]))
      effects.bases[base].shortfall =
          find_shortfall(formulas, *effects.footprint, base, plan::bytes_of(*pointer->allocation, pointer->value));
  return exact_[hash] = std::move(effects);
}

}  // namespace cuwhy::checker
