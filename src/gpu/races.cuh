// What an access makes of a shadow cell, and whether it races with those that the cell stands for.
#pragma once

#include "gpu/order.cuh"

namespace cuwhy::gpu {

__device__ __forceinline__ bool is_atomic(uint32_t kind) { return kind <= narrow_write; }
__device__ __forceinline__ bool is_plain(uint32_t kind) { return kind == plain_read || kind == plain_write; }
__device__ __forceinline__ bool is_store(uint32_t kind) { return kind >= volatile_write; }
__device__ __forceinline__ bool is_write(uint32_t kind) { return (kind & 2) != 0; }

__device__ __forceinline__ bool conflicts(uint32_t a, uint32_t b, uint32_t apart) {
  if (!is_write(a | b)) return false;
  if (is_atomic(a) && is_atomic(b)) return apart == whole_grid && ((a | b) & 1) != 0;
  return is_plain(a) || is_plain(b) || !(is_atomic(a) || is_atomic(b));
}

__device__ __forceinline__ uint32_t distance_between(Cell a, Cell b) {
  const uint32_t others = a.thread ^ b.thread;
  return a.block != b.block ? whole_grid : others >= 32 ? one_block : others != 0 ? one_warp : one_thread;
}

// No aggregate: nvcc 13.0 leaves members unset that a braced list omits.
struct Verdict {
  __device__ Verdict(Cell cell, bool is_race = false, bool is_earlier = false)
      : next(cell), races(is_race), is_earlier_write(is_earlier) {}

  Cell next;
  bool races;
  bool is_earlier_write;  // it races with the write before the cell's accesses, rather than with those
};

// `own` takes over from accesses that came before it.
__device__ __forceinline__ Cell succeed(Cell old, Cell own, bool remembers, bool in_shared) {
  if (is_store(own.kind)) return own;
  if (in_shared || remembers) own.written |= old.written;
  if (!remembers) return own;
  own.written_in_warp =
      barriers_in(old.epoch) == barriers_in(own.epoch) && (old.kind == plain_write || old.written_in_warp != 0);
  own.value = is_store(old.kind) ? min(old.site, unknown_writer) : old.value;
  return own;
}

// Both cells are of this launch and, in shared memory, of this block.
__device__ __forceinline__ Verdict judge(const Tracker& self, Cell old, Cell own, bool in_shared) {
  const uint32_t distance = distance_between(old, own);
  const uint32_t apart = max(distance, old.spread);
  const bool past_barrier =
      barriers_in(old.epoch) != barriers_in(own.epoch) || barriers_in(own.epoch) == last_block_epoch;
  const bool past_warp_sync = next_in_warp(old.epoch) <= own.epoch;
  const bool is_after_one = distance <= one_block && (past_barrier || (distance <= one_warp && past_warp_sync));

  if (apart == one_thread && !past_barrier && !past_warp_sync && own.kind < old.kind) {
    old.written |= own.written;
    return {old};
  }
  if (apart == one_thread || (apart <= one_block && past_barrier) || (apart == one_warp && past_warp_sync))
    return {succeed(old, own, true, in_shared)};

  // Threads that all store one value may each go on to read it.
  const bool agrees = is_store(old.kind) &&
                      (is_store(own.kind) ? old.value == own.value : !is_write(own.kind) && distance <= old.spread);
  const bool with_latest = conflicts(old.kind, own.kind, apart) && !agrees;
  const bool with_earlier =
      !is_store(old.kind) &&
      (distance == whole_grid ? old.written != 0 : distance == one_block && !past_barrier && old.written_in_warp != 0);
  if (with_latest || with_earlier) {
    const uint32_t block = in_shared ? self.block : old.block;
    // The one thread that the cell names may be this one, or before it; then another is meant, and any acquire will do.
    const bool is_of_another = with_latest && (distance == one_thread || is_after_one);
    bool is_ordered = with_latest && !is_plain(old.kind) && !is_atomic(own.kind) && self.has_observed != 0;
    is_ordered |= cuwhy_is_published(__cvta_generic_to_local(&self), block, is_of_another ? any_thread : old.thread,
                                     with_latest ? old.epoch : 0, is_atomic(own.kind));
    if (is_ordered) return {succeed(old, own, false, in_shared)};
    if (in_shared) old.written |= own.written;
    return {old, true, !with_latest};
  }
  if (own.kind > old.kind && !agrees) return {succeed(old, own, false, in_shared)};
  if (own.kind == old.kind) {
    old.spread = apart;
    if (distance <= one_block && !past_barrier) old.epoch = min(old.epoch, own.epoch);
  }
  if (in_shared) old.written |= own.written;
  return {old};
}

// Gives whether the cell held a value. It takes no lock, so that the lanes of a warp cannot block each other.
__device__ __forceinline__ bool visit(const Tracker& self, Word* place, Cell own, bool in_shared, uint32_t what,
                                      uint32_t site, int64_t address, Bounds bounds) {
  for (Word seen = fresh(*place);;) {
    const Cell old = unpacked(seen);
    if (in_shared && old.tag == own.tag && old.block > own.block) return true;
    const bool is_empty = old.tag != own.tag || (in_shared && old.block != own.block);
    const Verdict verdict = is_empty ? Verdict{own} : judge(self, old, own, in_shared);
    const Word expected = seen, next = packed(verdict.next);
    if (next != expected && (seen = atomicCAS(place, expected, next)) != expected) continue;
    if (verdict.races && watch_of(self).finds_races != 0) {
      Cell other = old;
      if (verdict.is_earlier_write) {
        other.kind = plain_write;
        other.site = old.value == unknown_writer ? unknown_site : old.value;
      }
      const bool is_vague = verdict.is_earlier_write ||
                            (old.block == own.block && (old.thread == own.thread || old.spread == whole_grid));
      other.written = is_vague;
      // What orders the threads that are furthest apart orders the others too.
      const uint32_t dullness = (whole_grid - distance_between(old, own)) * 2 + is_vague;
      report(Failure::race, what, site, other.site + 1, self.launch, address, bounds, packed(other), dullness);
    }
    return !is_empty && old.written != 0;
  }
}

}  // namespace cuwhy::gpu
