// What instrumented code calls when a fast test is not enough. These functions are copied, as PTX, into modules of any
// age and target, so they use no instruction newer than sm_50, unless they stand beside one. Their registers add to
// each kernel's: keep them few.
#include "gpu/meetings.cuh"
#include "gpu/tracking.cuh"

using namespace cuwhy::gpu;

extern "C" {

// Written for each module's target: parameters, other blocks' shared memory, and the grid's barrier.
__device__ uint32_t cuwhy_in_unbounded_window(int64_t address);

struct Allocated {
  void* pointer;
  Bounds bounds;
};
}

namespace {

constexpr int64_t largest_window = 1 << 20;  // no thread has more local memory, nor any cluster more shared
constexpr long long streak_gap_ns = 500'000'000, endless_ns = 2'000'000'000;
constexpr unsigned long long endless_accesses_a_thread = 64;

__device__ __forceinline__ Bounds find(int64_t address, uint64_t table_pointer) {
  if (table_pointer != 0) {
    const Table* table = *static_cast<const Table* const*>(__cvta_global_to_generic(table_pointer));
    __builtin_assume(__isGlobal(table));
    const auto* candidate = reinterpret_cast<const Bounds*>(table + 1);
    // The last that starts at or below the address. A table always has an entry.
#pragma unroll 1
    for (uint32_t count = table->count; count > 1; count -= count / 2)
      if (candidate[count / 2].low <= address) candidate += count / 2;
    if (candidate->low <= address && address < candidate->high) return *candidate;
    if (table->host_is_reachable && address >= 65536 && !__isShared(as_pointer(address))) return {0, far_away};
  }
  if (__isShared(as_pointer(address))) {
    uint32_t dynamic_bytes = 0;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(dynamic_bytes));
    return {reinterpret_cast<int64_t>(__cvta_shared_to_generic(0)),
            reinterpret_cast<int64_t>(cuwhy_shared_end + dynamic_bytes)};
  }
  if (__isLocal(as_pointer(address)) || is_constant(address) || cuwhy_in_unbounded_window(address))
    return {address - largest_window, address + largest_window};
  const Bounds heap = {static_cast<int64_t>(~fresh(state().heap_low_complement)),
                       static_cast<int64_t>(fresh(state().heap_high))};
  return heap.high != 0 && heap.low <= address && address < heap.high ? heap : Bounds{unknown_low, unknown_high};
}

// With its bad accesses suppressed, a kernel that would have crashed may loop for ever.
__device__ __forceinline__ void end_if_endless(Recorded record, Asked query) {
  long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  if (query.launch != record.streak_launch || now - record.last_time > streak_gap_ns) {
    record.streak_began = now;
    record.accesses_before_streak = record.all_accesses;
    record.streak_launch = query.launch;
  }
  record.last_time = now;
  if (now - record.streak_began < endless_ns) return;
  if (record.all_accesses - record.accesses_before_streak < endless_accesses_a_thread * threads_in_grid()) return;
  record.ended = 1;
  asm volatile("exit;");
}

__device__ __forceinline__ int64_t generic(uint8_t window, int64_t address) {
  if (window == static_cast<uint8_t>(Window::global)) return address;
  const int64_t start =
      window == static_cast<uint8_t>(Window::shared)  ? reinterpret_cast<int64_t>(__cvta_shared_to_generic(0))
      : window == static_cast<uint8_t>(Window::local) ? reinterpret_cast<int64_t>(__cvta_local_to_generic(0))
                                                      : constant_window;
  return start + static_cast<int32_t>(address);
}

// Leaves the generic address in `base`, and generic bounds.
__device__ __forceinline__ void resolve(Asked query) {
  query.base = generic(query.access_window, query.base + query.offset);
  if ((query.flags & query_of_variable) == 0) return;
  query.bounds.low = generic(query.variable_window, query.bounds.low) + query.part_offset;
  query.bounds.high = query.bounds.low + query.bounds.high;
}

__device__ __forceinline__ bool is_inside(Asked query) {
  const bool may_overhang = (query.flags & query_whole_word) != 0;
  if (query.base < query.bounds.low - (may_overhang ? 3 : 0)) return false;
  return query.base <= query.bounds.high - (may_overhang ? 1 : query.width);
}

}  // namespace

extern "C" {

// The bounds of the array that holds an address.
__device__ Bounds cuwhy_find(int64_t address, uint64_t table) { return find(address, table); }

// Whether an access may go ahead. One that may not is recorded.
__device__ uint32_t cuwhy_admit(uint32_t local_address) {
  Asked query = *static_cast<Query*>(__cvta_local_to_generic(local_address));
  resolve(query);
  if (!is_inside(query) && (query.bounds.high == unknown_high || (query.flags & query_doubtful) != 0)) {
    const Bounds found = find(query.base, query.table);
    if (found.high != unknown_high) {
      query.bounds.low = found.low;
      query.bounds.high = found.high;
    }
  }
  Failure failure = query.bounds.high == unknown_high ? Failure::unknown_address : Failure::outside_bounds;
  if (is_inside(query)) {
    if ((query.base & (query.alignment - 1)) == 0) return 1;
    failure = Failure::misaligned;
  }
  if (Record* record = record_failure(query, failure)) end_if_endless(*record, query);
  return 0;
}

// Stands in for malloc. The heap is one range, which lookups learn from the blocks that it hands out.
__device__ Allocated cuwhy_malloc(size_t size) {
  void* pointer = malloc(size);
  if (!pointer) return {nullptr, {unknown_low, unknown_high}};
  const auto start = reinterpret_cast<unsigned long long>(pointer);
  atomicMax(&state().heap_low_complement, ~start);
  atomicMax(&state().heap_high, start + size);
  return {pointer, {static_cast<int64_t>(start), static_cast<int64_t>(start + size)}};
}
}
