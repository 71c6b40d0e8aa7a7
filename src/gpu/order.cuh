// Which accesses are ordered: by barriers, and by a release in one thread that an acquire in another has followed.
//
// Releases are kept for each warp and block, and acquires for each block, not for each pair of threads and flag. That
// can take accesses for ordered that are not, but never the reverse.
#pragma once

#include "gpu/records.cuh"
#include "gpu/watch.h"

namespace cuwhy::gpu {

using Word = unsigned long long;

template <class To, class From>
__device__ __forceinline__ To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// With __cvta_global_to_generic here, nvcc 13.0 never finishes.
template <class T>
__device__ __forceinline__ T* in_global(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

__device__ __forceinline__ Tracker& tracker_at(uint32_t address) {
  return *static_cast<Tracker*>(__cvta_local_to_generic(address));
}
__device__ __forceinline__ Watch& watch_of(const Tracker& self) { return *in_global<Watch>(self.watch); }

__device__ __forceinline__ uint32_t barriers_in(uint32_t epoch) { return epoch >> warp_epoch_bits; }
__device__ __forceinline__ uint32_t next_in_warp(uint32_t epoch) {
  return epoch + ((epoch & last_warp_epoch) != last_warp_epoch ? 1 : 0);
}
__device__ __forceinline__ uint32_t after_barrier(uint32_t epoch) {
  return barriers_in(epoch) == last_block_epoch ? epoch : (epoch | last_warp_epoch) + 1;
}

__device__ __forceinline__ BlockOrder& order_of(const Watch& watch, uint32_t block) {
  return in_global<BlockOrder>(watch.blocks)[block];
}
__device__ __forceinline__ Word* releases_of(const Watch& watch, uint32_t block, uint32_t thread) {
  return in_global<Word>(watch.warps) + block * ((threads_in_block() + 31) / 32) + thread / 32;
}

__device__ __forceinline__ void add_release(Word* place, uint32_t time, uint32_t epoch) {
  for (Word seen = fresh(*place), before = ~seen; seen != before;) {
    const auto old = same_bits<Releases>(before = seen);
    if (old.before >= epoch) return;
    const Releases next = {time, static_cast<uint16_t>(max(epoch, uint32_t{old.last})), old.last};
    seen = atomicCAS(place, before, same_bits<Word>(next));
  }
}

// Whether one was made in `epoch` or later, and before the clock showed `acquired`.
__device__ __forceinline__ bool has_release(Word* place, uint32_t epoch, uint32_t acquired) {
  const auto releases = same_bits<Releases>(Word{fresh(*place)});
  return releases.last != 0 && (releases.before >= epoch || (releases.last >= epoch && releases.time < acquired));
}

constexpr uint32_t any_thread = ~0U;

// Whether an access of `thread` in `block` and `epoch` has been released, and this thread may have acquired that.
// An atomic needs no acquire, and may follow the release: it can be the very flag.
extern "C" __device__ __noinline__ bool cuwhy_is_published(uint32_t tracker, uint32_t block, uint32_t thread,
                                                           uint32_t epoch, bool is_atomic) {
  const Tracker& self = tracker_at(tracker);
  const Watch& watch = watch_of(self);
  if (watch.blocks == 0) return false;
  if (thread == any_thread) return fresh(watch.clock) != 0;
  const uint32_t acquired = is_atomic ? ~0U : fresh(order_of(watch, self.block).acquired);
  if (acquired == 0) return false;
  if (barriers_in(epoch) == last_block_epoch) return true;
  const bool by_its_warp =
      has_release(releases_of(watch, block, thread), is_atomic ? epoch : next_in_warp(epoch), acquired);
  if (block == self.block) return by_its_warp;
  return has_release(reinterpret_cast<Word*>(&order_of(watch, block).to_device),
                     by_its_warp ? epoch & ~last_warp_epoch : after_barrier(epoch), acquired);
}

extern "C" {

__device__ uint32_t cuwhy_release(uint32_t tracker, uint32_t to_device) {
  Tracker& self = tracker_at(tracker);
  Watch& watch = watch_of(self);
  self.epoch = next_in_warp(self.epoch);
  if (watch.blocks == 0) return 0;
  const uint32_t time = atomicAdd(&watch.clock, 1);
  add_release(releases_of(watch, self.block, self.thread), time, self.epoch);
  if (to_device != 0) add_release(reinterpret_cast<Word*>(&order_of(watch, self.block).to_device), time, self.epoch);
  __threadfence();
  return 0;
}

__device__ uint32_t cuwhy_acquire(uint32_t tracker, uint32_t observes) {
  Tracker& self = tracker_at(tracker);
  Watch& watch = watch_of(self);
  self.has_observed |= observes;
  if (watch.blocks == 0) return 0;
  __threadfence();
  const uint32_t now = fresh(watch.clock) + 1;
  uint32_t& acquired = order_of(watch, self.block).acquired;
  if (fresh(acquired) < now && atomicMax(&acquired, now) < now) __threadfence();
  return 0;
}

__device__ uint32_t cuwhy_join_block(uint32_t tracker) {
  Tracker& self = tracker_at(tracker);
  self.epoch = after_barrier(self.epoch);
  return 0;
}

// All lanes of the mask go on from the latest epoch among them.
__device__ uint32_t cuwhy_join_warp(uint32_t tracker, uint32_t mask) {
  Tracker& self = tracker_at(tracker);
  const uint32_t own = self.epoch & last_warp_epoch;
  uint32_t latest = 0;
  for (uint32_t bit = 1U << (warp_epoch_bits - 1); bit != 0; bit >>= 1)
    if (__any_sync(mask, own >= (latest | bit))) latest |= bit;
  self.epoch = next_in_warp(self.epoch - own + latest);
  return 0;
}
}

}  // namespace cuwhy::gpu
