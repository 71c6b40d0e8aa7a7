#include "checker/shadow_needs.h"

#include <algorithm>
#include <cstring>

#include "checker/written.h"
#include "gpu/watch.h"

namespace cuwhy::checker {
namespace {

using plan::Usage;
using plan::Use;
using Array = ShadowNeeds::Array;

constexpr size_t most_arrays = 1024, most_remembered = 65536;

uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 29;
}

bool has_bounds(const LaunchRecord::Pointer& pointer) { return pointer.bounds.high != gpu::unknown_high; }

// What goes through an argument whose array is not known could be anywhere.
Use use_of_anywhere(const LaunchRecord& launch, const Usage& usage) {
  Use use = usage.anywhere;
  for (size_t index = 0; index < usage.pointers.size(); index++)
    if (index >= launch.pointers.size() || (!has_bounds(launch.pointers[index]) && launch.pointers[index].value != 0))
      use |= usage.pointers[index];
  return use;
}

// Equal for launches that make the same accesses, if to other arrays.
uint64_t pattern_of(const LaunchRecord& launch, const Usage& usage) {
  uint64_t hash = launch.shape.shared_bytes;
  for (int axis = 0; axis < 3; axis++)
    hash = mixed(hash, uint64_t{launch.shape.grid[axis]} << 32 | launch.shape.block[axis]);
  for (const LaunchRecord::Pointer& pointer : launch.pointers) {
    const auto first = std::ranges::find_if(launch.pointers,
                                            [&](const auto& other) { return other.bounds.low == pointer.bounds.low; });
    hash =
        mixed(mixed(hash, first - launch.pointers.begin()), pointer.value - (has_bounds(pointer) ? first->value : 0));
  }
  for (const Usage::Bytes& bytes : usage.deciding) {
    for (uint32_t offset = bytes.offset; offset < bytes.offset + bytes.size; offset += 8) {
      const bool is_pointer = std::ranges::any_of(launch.pointers, [&](const auto& pointer) {
        return pointer.parameter.index == bytes.parameter && pointer.parameter.offset == offset;
      });
      if (!is_pointer)
        hash = mixed(hash, launch.word_at(bytes.parameter, offset) << 8 * (8 - std::min(bytes.size, 8U)));
    }
  }
  return hash;
}

void join_overlapping(std::vector<Array>& arrays) {
  std::ranges::sort(arrays, {}, [](const Array& array) { return array.bounds.low; });
  size_t kept = 0;
  for (const Array& array : arrays) {
    if (kept == 0 || arrays[kept - 1].bounds.high <= array.bounds.low) {
      arrays[kept++] = array;
      continue;
    }
    Array& joined = arrays[kept - 1];
    joined.bounds.high = std::max(joined.bounds.high, array.bounds.high);
    joined.use |= array.use;
    joined.wanted |= array.wanted;
  }
  arrays.resize(kept);
}

class NeedFinder {
 public:
  explicit NeedFinder(const LaunchRecord& launch)
      : launch_(launch), usage_(launch.checked->twin->lowered.usage), anywhere_(use_of_anywhere(launch, usage_)) {}

  ShadowNeeds find() {
    needs_.arrays.reserve(launch_.pointers.size());
    for (size_t index = 0; index < launch_.pointers.size(); index++) {
      if (usage_.pointers[index].is_blind) assume_written(allocations().find(launch_.pointers[index].value).get());
      add(launch_.pointers[index].bounds, usage_.pointers[index], gpu::wants_pointer(index));
    }
    for (const gpu::Bounds& variable : launch_.checked->twin->variables)
      add(variable, usage_.variables, gpu::wants_others);
    if (anywhere_.is_blind) assume_all_written();
    if (anywhere_.is_used()) add_what_may_be_reached();
    join_overlapping(needs_.arrays);
    choose();
    return std::move(needs_);
  }

 private:
  void add(gpu::Bounds bounds, Use use, uint64_t wanted) {
    use |= anywhere_;
    if (anywhere_.is_used()) wanted = ~(gpu::wants_shared | gpu::wants_frame);
    if (bounds.low < bounds.high && use.is_used()) needs_.arrays.push_back({bounds, use, wanted});
  }

  void add_what_may_be_reached() {
    const std::optional<std::vector<gpu::Bounds>> unwritten = unwritten_arrays(most_arrays / 2);
    if (!unwritten && anywhere_.writes) assume_all_written();
    for (const gpu::Bounds& bounds : unwritten.value_or(std::vector<gpu::Bounds>())) add(bounds, {}, 0);
    needs_.has_too_many_arrays = !unwritten;
    if (!checks().races || !anywhere_.may_race()) return;
    for (uint32_t index = 0; index < launch_.parameters().size(); index++)
      for (uint32_t offset = 0; offset + 8 <= launch_.parameters()[index].size; offset += 8)
        add(allocations().bounds_of(launch_.word_at(index, offset)).second, {}, 0);
    // A framework's pools are too large to shadow on the chance that a loaded pointer leads there.
    std::vector<AllocationRef> all = allocations().all();
    std::erase_if(all, [](const AllocationRef& each) { return !each->is_live() || !each->is_users; });
    needs_.has_too_many_arrays |= all.size() > most_arrays / 2;
    all.resize(std::min(all.size(), most_arrays / 2));
    for (const AllocationRef& each : all)
      add({static_cast<int64_t>(each->address), static_cast<int64_t>(each->end())}, {}, 0);
  }

  bool is_new(uint64_t key) const {
    const std::lock_guard lock(launch_.checked->mutex);
    return !launch_.checked->tracked_launches.contains(key);
  }

  void choose() {
    const uint64_t pattern = pattern_of(launch_, usage_);
    uint64_t with_arrays = pattern;
    for (Array& array : needs_.arrays) {
      const uint64_t id = unwritten_id(array.bounds);
      array.unwritten = id != 0;
      if (id != 0) with_arrays = mixed(mixed(with_arrays, id), array.wanted);
    }
    // A write that was followed marks nothing in the next block of a pool, or further along the array.
    for (const LaunchRecord::Pointer& pointer : launch_.pointers)
      if (with_arrays != pattern) with_arrays = mixed(with_arrays, pointer.value);
    needs_.keys = {pattern, with_arrays};
    const bool is_new_pattern = is_new(pattern), has_new_arrays = with_arrays != pattern && is_new(with_arrays);

    bool reads_unwritten = false;
    for (Array& array : needs_.arrays) {
      array.races = checks().races && array.use.may_race() && (is_new_pattern || array.use.varies);
      array.unwritten &= has_new_arrays || array.use.varies;
      reads_unwritten |= array.unwritten && array.use.reads;
    }
    std::erase_if(needs_.arrays, [](const Array& array) { return !array.races && !array.unwritten; });
    // An unset value that is loaded must be followed wherever it is put.
    const auto is_needed = [&](const Use& use) {
      return use.is_used() && (is_new_pattern || use.varies || reads_unwritten);
    };
    needs_.shared = is_needed(usage_.shared) && (checks().init || usage_.shared.may_race());
    needs_.frame = is_needed(usage_.own) && checks().init;
  }

  const LaunchRecord& launch_;
  const Usage& usage_;
  Use anywhere_;
  ShadowNeeds needs_;
};

}  // namespace

ShadowNeeds shadow_needs(const LaunchRecord& launch) { return NeedFinder(launch).find(); }

void remember(const LaunchRecord& launch, const ShadowNeeds& needs) {
  CheckedKernel& kernel = *launch.checked;
  const std::lock_guard lock(kernel.mutex);
  if (kernel.tracked_launches.size() > most_remembered) kernel.tracked_launches.clear();
  kernel.tracked_launches.insert(needs.keys.begin(), needs.keys.end());
}

void assume_outputs_written(const LaunchRecord& launch) {
  const Usage& usage = launch.checked->twin->lowered.usage;
  const auto may_write = [](const Use& use) { return use.writes || use.is_blind; };
  if (may_write(use_of_anywhere(launch, usage))) assume_all_written();
  for (size_t index = 0; index < std::min(usage.pointers.size(), launch.pointers.size()); index++)
    if (may_write(usage.pointers[index])) assume_written(allocations().find(launch.pointers[index].value).get());
}

}  // namespace cuwhy::checker
