// How the routines record a failure.
#pragma once

#include "gpu/abi.h"

extern "C" {
extern __constant__ uint64_t cuwhy_link[];
extern __shared__ char cuwhy_shared_end[];
}

namespace cuwhy::gpu {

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

__device__ __forceinline__ unsigned long long threads_in_grid() {
  return static_cast<unsigned long long>(gridDim.x) * (gridDim.y * gridDim.z) * (blockDim.x * blockDim.y * blockDim.z);
}

__device__ __forceinline__ uint32_t threads_in_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ __forceinline__ uint32_t thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ unsigned long long block_in_grid() {
  return static_cast<unsigned long long>(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}
__device__ __forceinline__ unsigned long long thread_in_grid() {
  return block_in_grid() * threads_in_block() + thread_in_block();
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
  record.rank = ~0ULL;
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
  const unsigned long long thread = thread_in_grid();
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

__device__ __forceinline__ Record* record_failure(Asked query, Failure failure) {
  Record* claimed = claim_record(query, failure);
  if (!claimed) {
    atomicAdd(&state().unrecorded_accesses, 1);
    return nullptr;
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
  return claimed;
}

// Counting costs atomics on one address, so it stops here.
constexpr unsigned long long most_counted = 1 << 24, most_staged = 1 << 12;

// For a failure whose access goes ahead. `place` is the site, with the caller above it. The record keeps one of the
// least `dullness`, which is below 8.
extern "C" __device__ __noinline__ void cuwhy_report(uint32_t failure_and_what, unsigned long long place,
                                                     uint32_t launch, int64_t address, Bounds bounds,
                                                     unsigned long long other, uint32_t dullness) {
  volatile Query query;
  query.base = address;
  query.bounds.low = bounds.low;
  query.bounds.high = bounds.high;
  query.launch = launch;
  query.site = static_cast<uint32_t>(place);
  query.caller = static_cast<uint32_t>(place >> 32);
  const auto failure = static_cast<Failure>(failure_and_what % (1U << key_caller_shift));
  Record* record = claim_record(query, failure);
  const bool is_staged = failure == Failure::staged_read || failure == Failure::staged_value;
  if (!record || fresh(record->all_accesses) >= (is_staged ? most_staged : most_counted)) return;
  const unsigned long long rank = static_cast<unsigned long long>(dullness) << 61 |
                                  static_cast<unsigned long long>(static_cast<uint32_t>(address - bounds.low)) << 29 |
                                  (thread_in_grid() & 0x1FFFFFFF);
  if (launch == fresh(record->launch) && rank < fresh(record->rank) && atomicMin(&record->rank, rank) > rank) {
    fresh(record->other) = other;
    fresh(record->own_thread) = thread_in_grid();
    fresh(record->position) = address - bounds.low;
    fresh(record->what) = failure_and_what >> key_caller_shift;
    __threadfence();
  }
  record_failure(query, failure);
}

__device__ __forceinline__ void report(Failure failure, uint32_t what, uint32_t site, uint32_t caller, uint32_t launch,
                                       int64_t address, Bounds bounds, unsigned long long other = 0,
                                       uint32_t dullness = 0) {
  cuwhy_report(what << key_caller_shift | static_cast<uint32_t>(failure),
               static_cast<unsigned long long>(caller) << 32 | site, launch, address, bounds, other, dullness);
}

}  // namespace cuwhy::gpu
