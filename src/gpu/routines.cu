// What instrumented code calls when a fast test is not enough. These functions are copied, as PTX, into modules of any
// age and target, so they use no instruction newer than sm_50. Their registers add to each kernel's: keep them few.
#include "gpu/abi.h"

using namespace cuwhy::gpu;

extern "C" {

extern __constant__ uint64_t cuwhy_link[];
extern __shared__ char cuwhy_shared_end[];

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

__device__ __forceinline__ State& state() {
  return *static_cast<State*>(__cvta_global_to_generic(cuwhy_link[link_state]));
}

template <class T>
__device__ __forceinline__ volatile T& fresh(T& value) {
  return value;
}

__device__ __forceinline__ const void* as_pointer(int64_t address) { return reinterpret_cast<const void*>(address); }
__device__ __forceinline__ bool is_constant(int64_t address) {
  return static_cast<uint64_t>(address - constant_window) < window_bytes;
}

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

__device__ __forceinline__ unsigned long long threads_in_grid() {
  return static_cast<unsigned long long>(gridDim.x) * (gridDim.y * gridDim.z) * (blockDim.x * blockDim.y * blockDim.z);
}

// Everything goes through volatile memory, a step at a time, so that next to nothing stays in registers.
using Asked = volatile Query&;
using Recorded = volatile Record&;

template <class T>
__device__ __forceinline__ T* plain(volatile T& value) {
  return const_cast<T*>(&value);
}

template <class T>
__device__ __forceinline__ void widen(volatile T& lowest, volatile T& highest, T value) {
  atomicMin(plain(lowest), value);
  atomicMax(plain(highest), value);
}

__device__ __forceinline__ void open_record(Recorded record, Asked query) {
  record.launch = query.launch;
  record.bounds.low = query.bounds.low;
  record.bounds.high = query.bounds.high;
  const int64_t low = query.bounds.low;
  *reinterpret_cast<volatile uint32_t*>(&record.window) =
      static_cast<uint32_t>(__isShared(as_pointer(low))  ? Window::shared
                            : __isLocal(as_pointer(low)) ? Window::local
                            : is_constant(low)           ? Window::constant
                                                         : Window::global);
  record.lowest = INT64_MAX;
  record.highest = INT64_MIN;
  record.first_thread = ~0ULL;
  for (volatile uint32_t& lowest : record.lowest_thread) lowest = ~0U;
  const unsigned long long words = (threads_in_grid() + 31) / 32;
  const unsigned long long start = words > bitmap_words ? bitmap_words : atomicAdd(&state().bitmap_words_used, words);
  record.bitmap = start + words <= bitmap_words ? static_cast<uint32_t>(start) : no_bitmap;
  __threadfence();
  record.ready = 1;
}

__device__ __forceinline__ Record* claim_record(Asked query, Failure failure) {
  const unsigned long long key = (cuwhy_link[link_first_site] + query.site) << key_site_shift |
                                 query.caller << key_caller_shift | static_cast<uint32_t>(failure);
#pragma unroll 1
  for (uint32_t index = 0; index < most_records; index++) {
    Record& record = state().records[index];
    unsigned long long held = fresh(record.key);
    if (held == 0) held = atomicCAS(&record.key, 0, key);
    if (held != 0 && held != key) continue;
    if (held == 0) open_record(record, query);
    while (fresh(record.ready) == 0) continue;
    return &record;
  }
  return nullptr;
}

__device__ __forceinline__ void note_thread(Recorded record) {
  const unsigned long long block =
      static_cast<unsigned long long>(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned long long thread = block * (blockDim.x * blockDim.y * blockDim.z) +
                                    (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  // A graph can be launched again with a larger grid.
  const unsigned long long word = record.bitmap + thread / 32;
  if (word < bitmap_words) {
    const uint32_t bit = 1U << thread % 32;
    if ((atomicOr(&state().bitmaps[word], bit) & bit) != 0) return;
    atomicAdd(plain(record.threads), 1);
  }
  atomicMin(plain(record.first_thread), thread);
  widen(record.lowest_thread[0], record.highest_thread[0], blockIdx.x * blockDim.x + threadIdx.x);
  widen(record.lowest_thread[1], record.highest_thread[1], blockIdx.y * blockDim.y + threadIdx.y);
  widen(record.lowest_thread[2], record.highest_thread[2], blockIdx.z * blockDim.z + threadIdx.z);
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

__device__ __forceinline__ void record_failure(Asked query, Failure failure) {
  Record* claimed = claim_record(query, failure);
  if (!claimed) {
    atomicAdd(&state().unrecorded_accesses, 1);
    return;
  }
  Recorded record = *claimed;
  atomicAdd(plain(record.all_accesses), 1);
  if (query.launch == record.launch) {
    atomicAdd(plain(record.accesses), 1);
    // One site may serve many arrays. Distances are only comparable between those of one size.
    if (static_cast<uint32_t>(query.bounds.high - query.bounds.low) ==
        static_cast<uint32_t>(record.bounds.high - record.bounds.low))
      widen<long long>(record.lowest, record.highest,
                       query.base - (query.bounds.high == unknown_high ? 0 : query.bounds.low));
    note_thread(record);
  }
  fresh(*state().doorbell) = 1;
  end_if_endless(record, query);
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
  record_failure(query, failure);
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
