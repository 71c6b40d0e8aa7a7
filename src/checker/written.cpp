#include "checker/written.h"

#include <algorithm>
#include <bit>

#include "gpu/routines.h"
#include "gpu/watch.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using facts::Memory;

constexpr size_t most_marks = 4096;

// Disjoint, by their starts.
class Ranges {
 public:
  void add(uint64_t low, uint64_t high) {
    auto next = ends_.upper_bound(low);
    if (next != ends_.begin() && std::prev(next)->second >= low) --next;
    for (; next != ends_.end() && next->first <= high; next = ends_.erase(next)) {
      low = std::min(low, next->first);
      high = std::max(high, next->second);
    }
    ends_[low] = high;
  }
  bool covers(uint64_t low, uint64_t high) const {
    const auto next = ends_.upper_bound(low);
    return next != ends_.begin() && std::prev(next)->second >= high;
  }

 private:
  std::map<uint64_t, uint64_t> ends_;
};

struct Array {
  uint64_t id = 0, address = 0, size = 0;
  CUcontext context = nullptr;
  Ranges written;             // for certain
  std::vector<Region> marks;  // that the shadow has yet to get
  ShadowRef shadow;
  uint64_t uses = 0;  // since a kernel first wrote it, from 1

  uint64_t shadow_of(uint64_t byte) const { return shadow->address + (byte - address); }
  uint64_t shadow_size() const { return (size / gpu::padding_reach + 1) * gpu::padding_reach; }
};

struct Kernels {
  CUfunction scan = nullptr, merge = nullptr;
};

struct Written {
  std::mutex mutex;
  std::map<uint64_t, Array> arrays;     // by allocation id
  std::map<uint64_t, Kernels> kernels;  // by context id
};

constinit std::atomic<bool> may_have_arrays = false;

// Null if the range is known to be written.
Array* unwritten_array(Written& state, uint64_t low, uint64_t high) {
  const AllocationRef first = state.arrays.empty() ? nullptr : allocations().find(low);
  if (!first) return nullptr;
  if (high > first->end()) {
    // Arrays that touch can share their bounds.
    state.arrays.erase(first->id);
    if (const AllocationRef last = allocations().find(high - 1)) state.arrays.erase(last->id);
  }
  const auto found = state.arrays.find(first->id);
  return found == state.arrays.end() || found->second.written.covers(low, high) ? nullptr : &found->second;
}

// The array may be gone afterwards.
void add_written(Written& state, Array& array, uint64_t low, uint64_t high) {
  array.written.add(low, high);
  if (array.written.covers(array.address, array.address + array.size)) state.arrays.erase(array.id);
}

void mark(Written& state, Array& array, Region region) {
  const bool is_solid = !region.has_gaps();
  if (is_solid) region = {.address = region.address, .row_bytes = region.span()};
  Region* last = array.marks.empty() ? nullptr : &array.marks.back();
  if (last && is_solid && !last->has_gaps() && last->address + last->row_bytes == region.address) {
    last->row_bytes += region.row_bytes;
  } else {
    array.marks.push_back(region);
  }
  if (array.marks.size() > most_marks) {
    state.arrays.erase(array.id);
  } else if (is_solid) {
    add_written(state, array, region.address, region.address + region.row_bytes);
  }
}

// Gives whether the array has a shadow that is up to date.
bool update_shadow(Context& context, Array& array) {
  if (array.shadow && array.marks.empty()) return true;
  CUstream stream = context.own_stream();
  bool is_good = true;
  if (!array.shadow) {
    array.shadow = allocate_shadow(context, array.shadow_size() + sizeof(uint32_t));
    if (!array.shadow) return false;
    is_good = DRIVER(cuMemsetD32Async)(array.shadow->address, 0, array.shadow_size() / 4, stream) == CUDA_SUCCESS;
  }
  for (const Region& region : std::exchange(array.marks, {})) {
    for (uint64_t slice = 0; slice < region.slices; slice++) {
      const uint64_t start = array.shadow_of(region.address) + slice * region.slice_pitch;
      is_good &= (region.rows == 1 ? DRIVER(cuMemsetD8Async)(start, 1, region.row_bytes, stream)
                                   : DRIVER(cuMemsetD2D8Async)(start, region.pitch, 1, region.row_bytes, region.rows,
                                                               stream)) == CUDA_SUCCESS;
    }
  }
  return DRIVER(cuStreamSynchronize)(stream) == CUDA_SUCCESS && is_good;
}

// Both kernels take a shadow, a count of bytes and an output.
bool run(Written& state, const Context& context, CUfunction Kernels::* kernel, CUstream stream,
         std::array<uint64_t, 3> arguments) {
  const auto [entry, is_new] = state.kernels.try_emplace(context.id);
  CUmodule module = nullptr;
  if (is_new && DRIVER(cuModuleLoadData)(&module, gpu::shadow_kernels().c_str()) == CUDA_SUCCESS) {
    DRIVER(cuModuleGetFunction)(&entry->second.scan, module, "cuwhy_scan");
    DRIVER(cuModuleGetFunction)(&entry->second.merge, module, "cuwhy_merge");
  }
  constexpr uint64_t threads = 256, most_blocks = 2048;
  std::array<void*, 3> pointers = {arguments.data(), &arguments[1], &arguments[2]};
  return entry->second.*kernel &&
         DRIVER(cuLaunchKernel)(entry->second.*kernel, std::min(arguments[1] / (16 * threads) + 1, most_blocks), 1, 1,
                                threads, 1, 1, 0, stream, pointers.data(), nullptr) == CUDA_SUCCESS;
}

// Asks ever more rarely, since some arrays are never filled.
bool turns_out_written(Written& state, Context& context, Array& array, uint64_t low, uint64_t high) {
  constexpr uint64_t longest_pause = 256;
  if (array.uses == 0) return false;
  const uint64_t use = array.uses++;
  if (!std::has_single_bit(use) && use % longest_pause != 0) return false;
  const uint64_t answer = array.shadow->address + array.shadow_size();
  uint32_t has_unwritten = 1;
  if (DRIVER(cuMemsetD32Async)(answer, 0, 1, context.own_stream()) == CUDA_SUCCESS &&
      run(state, context, &Kernels::scan, context.own_stream(), {array.shadow_of(low), high - low, answer}))
    context.read(&has_unwritten, answer, sizeof has_unwritten);
  if (has_unwritten == 0) add_written(state, array, low, high);
  return has_unwritten == 0;
}

// Gives whether the copy's target has got the marks of its source.
bool carry_over(Written& state, Context& context, const Transfer& copy, Array& target) {
  const uint64_t low = copy.from.address, high = low + copy.from.span();
  const AllocationRef owner = allocations().find(low);
  Array* source = owner && high <= owner->end() ? unwritten_array(state, low, high) : nullptr;
  if (!source || source == &target || source->context != context.handle || target.context != context.handle)
    return false;
  const OwnWork work(context.handle);
  if (!update_shadow(context, *source)) {
    state.arrays.erase(source->id);
    return false;
  }
  if (turns_out_written(state, context, *source, low, high) || !update_shadow(context, target)) return false;
  target.uses = std::max<uint64_t>(target.uses, 1);
  return run(state, context, &Kernels::merge, copy.stream,
             {source->shadow_of(low), high - low, target.shadow_of(copy.to.address)});
}

// Null unless the copy may carry unwritten bytes along. With gaps, it is taken to write all of its target.
std::shared_ptr<Context> context_to_carry_in(const Transfer& copy) {
  if (!copy.from.is_memory() || copy.from.has_gaps() || copy.to.has_gaps() || copy.is_graph_node) return nullptr;
  const auto low = static_cast<int64_t>(copy.from.address);
  std::shared_ptr<Context> context = unwritten_id({low, low + 1}) != 0 ? this_context() : nullptr;
  if (!context) return nullptr;
  const OwnWork work(context->handle);
  return context->state_address() ? context : nullptr;
}

}  // namespace

// The host writes managed and pinned memory unseen, and hardware other than kernels may write a library's.
void note_unwritten(const Allocation& allocation) {
  const bool is_followed = allocation.memory == Memory::device || allocation.memory == Memory::stream_ordered;
  if (!checks().init || !allocation.is_users || !is_followed) return;
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  state.arrays[allocation.id] = {allocation.id, allocation.address, allocation.size, allocation.context};
  may_have_arrays = true;
}

void note_written(const Transfer& transfer) {
  if (!may_have_arrays || !transfer.to.is_memory()) return;
  const std::shared_ptr<Context> context = context_to_carry_in(transfer);
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  const uint64_t low = transfer.to.address;
  Array* target = unwritten_array(state, low, low + std::min(transfer.to.span(), ~low));
  if (target && !(context && carry_over(state, *context, transfer, *target))) mark(state, *target, transfer.to);
}

void assume_written(const Allocation* allocation) {
  if (!may_have_arrays || !allocation) return;
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  state.arrays.erase(allocation->id);
}

void assume_all_written() {
  if (!may_have_arrays) return;
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  state.arrays.clear();
  may_have_arrays = false;
}

uint64_t unwritten_id(gpu::Bounds range) {
  if (!may_have_arrays) return 0;
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  const Array* array = unwritten_array(state, range.low, range.high);
  return array ? array->id : 0;
}

std::optional<std::vector<gpu::Bounds>> unwritten_arrays(size_t most) {
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  if (state.arrays.size() > most) return std::nullopt;
  std::vector<gpu::Bounds> all;
  all.reserve(state.arrays.size());
  for (const auto& [id, array] : state.arrays)
    all.push_back({static_cast<int64_t>(array.address), static_cast<int64_t>(array.address + array.size)});
  return all;
}

WrittenShadow written_shadow(Context& context, gpu::Bounds range, bool kernel_writes) {
  Written& state = forever<Written>();
  const std::lock_guard lock(state.mutex);
  Array* array = unwritten_array(state, range.low, range.high);
  if (!array) return {};
  const OwnWork work(context.handle);
  const bool is_local = array->context == context.handle;
  if (!is_local || !update_shadow(context, *array)) {
    state.arrays.erase(array->id);
    return {.lacked_room = is_local};
  }
  if (turns_out_written(state, context, *array, range.low, range.high)) return {};
  if (kernel_writes) array->uses = std::max<uint64_t>(array->uses, 1);
  return {array->shadow, array->shadow_of(range.low)};
}

}  // namespace cuwhy::checker
