// The routines that keep the shadows of an access, and report what unwritten bytes have led to. See plan/tracking.h.
#pragma once

#include "gpu/races.cuh"

namespace cuwhy::gpu {

__device__ __forceinline__ const Watched* find_watched(const Watch& watch, int64_t address) {
  const auto* candidate = reinterpret_cast<const Watched*>(&watch + 1);
  if (watch.count == 0) return nullptr;
#pragma unroll 1
  for (uint32_t count = watch.count; count > 1; count -= count / 2)
    if (candidate[count / 2].bounds.low <= address) candidate += count / 2;
  return candidate->bounds.low <= address && address < candidate->bounds.high ? candidate : nullptr;
}

// A bit for each byte that is not written. Shadows are aligned as their arrays are.
__device__ __forceinline__ uint32_t unset_among(volatile uint8_t* written, uint32_t width) {
  if (width < 4) return (written[0] == 0 ? 1 : 0) | (width == 2 && written[1] == 0 ? 2 : 0);
  uint32_t unset = 0;
#pragma unroll 1
  for (uint32_t at = 0; at < width; at += 4)
    unset |= (~*reinterpret_cast<volatile uint32_t*>(written + at) & 0x01010101) * 0x10204080 >> 28 << at;
  return unset;
}

__device__ __forceinline__ void mark_written(volatile uint8_t* written, uint32_t width, uint32_t unset) {
  if (width < 4) {
    written[0] = ~unset & 1;
    written[width - 1] = ~unset & 1;
    return;
  }
#pragma unroll 1
  for (uint32_t at = 0; at < width; at += 4)
    *reinterpret_cast<volatile uint32_t*>(written + at) = (~unset >> at & 15) * 0x00204081 & 0x01010101;
}

__device__ __forceinline__ void report_taint(const Tracker& self, uint32_t taint, uint32_t site, Failure of_read,
                                             Failure of_register, int64_t address, Bounds bounds, uint32_t what) {
  const uint32_t origin = taint & taint_origin;
  if (origin != taint_of_register) {
    const Tracker::UnsetRead& by_site = self.reads[(origin - 1) % 4];
    const Tracker::UnsetRead& read = by_site.site == origin - 1 ? by_site : self.reads[self.last_read];
    // What a shuffle brought was loaded by another lane, which alone knows from where.
    const bool is_own = read.site != ~0U;
    site = is_own ? read.site : origin - 1;
    what = (taint & taint_only_copied) != 0 ? what_only_copied : 0;
    address = is_own ? read.address : 0;
    bounds = is_own ? read.bounds : Bounds{0, 1};
  }
  report(origin == taint_of_register ? of_register : of_read, what, site, 0, self.launch, address, bounds);
}

extern "C" {

// Gives the tracker's address.
__device__ uint32_t cuwhy_begin(uint32_t tracker, uint64_t watch_address, uint32_t launch) {
  Tracker& self = tracker_at(tracker);
  self.watch = watch_address;
  const Watch& watch = watch_of(self);
  const Word block = block_in_grid();
  self.launch = launch;
  self.block = block % block_numbers;
  self.thread = thread_in_block();
  self.epoch = self.has_observed = self.used = self.last_read = 0;
  for (Tracker::UnsetRead& read : self.reads) read.site = ~0U;
  self.shared_cells = 0;
  if (block >= watch.shared_blocks) return tracker;
  uint32_t dynamic_bytes = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(dynamic_bytes));
  const auto end = static_cast<uint32_t>(__cvta_generic_to_shared(cuwhy_shared_end)) + dynamic_bytes;
  self.shared_low = (end + padding_reach - 1) / padding_reach * padding_reach - watch.shared_bytes;
  self.tenant = static_cast<uint32_t>(block) / watch.shared_slots;
  const Word slot = static_cast<uint32_t>(block) % watch.shared_slots;
  self.shared_cells = watch.shared_cells + slot * (watch.shared_bytes >> watch.shared_shift) * sizeof(PackedCell);
  return tracker;
}

// Before an access. `start` is where its shared or local array begins. `value` is what a store stores or, in a frame,
// the shadow of `start`. `taint` and `unset` are those of the stored value, with a bit for each byte.
// Gives the same for what a load is about to get, with the taint above.
__device__ Word cuwhy_track(uint32_t tracker, int64_t address, uint32_t what, uint32_t site, uint32_t start,
                            uint32_t value, uint32_t taint, uint32_t unset) {
  Tracker& self = tracker_at(tracker);
  const Watch& watch = watch_of(self);
  const uint32_t width = what & what_width;
  const bool in_shared = __isShared(as_pointer(address));
  uint32_t kind = what >> what_kind_shift & 7, shift = 0;
  uint64_t cells = 0, written = 0;
  Bounds bounds = {address, address + 1};
  if (in_shared) {
    const uint32_t position = static_cast<uint32_t>(__cvta_generic_to_shared(as_pointer(address))) - self.shared_low;
    if (self.shared_cells == 0 || position >= watch.shared_bytes) return 0;
    shift = watch.shared_shift;
    cells = self.shared_cells + (position >> shift) * sizeof(PackedCell);
    bounds.low = reinterpret_cast<int64_t>(__cvta_shared_to_generic(start));
    bounds.high = bounds.low + 1;
  } else if ((what & what_in_frame) != 0) {
    bounds.low = reinterpret_cast<int64_t>(__cvta_local_to_generic(start));
    bounds.high = bounds.low + 1;
    written = reinterpret_cast<int64_t>(__cvta_local_to_generic(value)) + (address - bounds.low);
  } else if (const Watched* array = find_watched(watch, address)) {
    bounds = array->bounds;
    shift = array->shift;
    const Word granule = (address >> shift) - (bounds.low >> shift);
    if (granule + (width >> shift) <= array->granules) cells = array->cells + granule * sizeof(PackedCell);
    if (array->written != 0) written = array->written + (address - bounds.low);
    if (kind == volatile_read || kind == volatile_write) kind = is_write(kind) ? atomic_write : atomic_read;
  }

  if (taint != 0) {
    const bool is_staged = in_shared || __isLocal(as_pointer(address));
    const bool counts = (taint & (taint_near_written | taint_in_part)) == 0 && (what & what_is_lenient) == 0;
    if (counts)
      report_taint(self, taint, site, is_staged ? Failure::staged_read : Failure::unset_read,
                   is_staged ? Failure::staged_value : Failure::unset_value, address, bounds, what);
    if (counts && !is_staged) unset = 0;
  }

  uint32_t found = 0;
  if (written != 0) {
    auto* bytes = reinterpret_cast<volatile uint8_t*>(written);
    if ((what & what_reads) != 0) found = unset_among(bytes, width);
    // In global memory a byte never becomes unwritten again, so the host may mark one ahead of its stream.
    if (unset != 0 && (what & what_in_frame) == 0) unset &= unset_among(bytes, width);
    if ((what & what_writes) != 0 && (found != 0 || (what & what_reads) == 0)) mark_written(bytes, width, unset);
  }
  Cell own = {self.thread, in_shared ? self.tenant : self.block,
              watch.tag,   one_thread,
              0,           0,
              self.epoch,  min(site, unknown_site),
              kind,        is_store(kind) ? value % 61 : unknown_writer};
  if (cells != 0) {
    const uint32_t granule = 1U << shift, all = (1U << granule) - 1;
#pragma unroll 1
    for (uint32_t at = 0; at < width; at += granule) {
      own.written = in_shared ? is_write(kind) && (unset >> at & all) != all : kind == plain_write;
      const bool held_value =
          visit(self, in_global<Word>(cells) + (at >> shift), own, in_shared, what, site, address + at, bounds);
      if (in_shared && !held_value && watch.shared_starts_unset != 0) found |= all << at;
    }
  }
  if (found == 0 || (what & what_reads) == 0) return 0;

  bool is_near = false;
  if (in_shared) {
    const Word* first = in_global<Word>(cells) - (address % padding_reach >> shift);
#pragma unroll 1
    for (uint32_t at = 0; at < padding_reach >> shift; at++) {
      const Cell cell = unpacked(Word{fresh(first[at])});
      is_near |= cell.tag == own.tag && cell.block == own.block && cell.written != 0;
    }
  } else {
    is_near =
        unset_among(reinterpret_cast<volatile uint8_t*>(written & ~Word{padding_reach - 1}), padding_reach) != 0xFFFF;
  }
  self.last_read = site % 4;
  self.reads[site % 4] = {address, bounds, site};
  // A word that is partly written may be how an atomic on a byte is built.
  if ((what & what_uses_at_once) != 0 && found == (1ULL << width) - 1)
    report(Failure::unset_read, what, site, 0, self.launch, address, bounds);
  return Word{(site + 1) | taint_only_copied | (is_near ? taint_near_written : 0)} << 32 | found;
}

// When a thread ends. Compilers branch on unset registers where both ways lead to the same.
__device__ uint32_t cuwhy_used(uint32_t tracker) {
  const uint32_t taint = tracker_at(tracker).used;
  tracker_at(tracker).used = 0;
  const uint32_t site = taint >> taint_use_shift & taint_origin;
  if (site != 0 || (taint & taint_origin) != taint_of_register)
    report_taint(tracker_at(tracker), taint, site - 1, Failure::unset_read, Failure::unset_address, 0, {0, 1}, 0);
  return 0;
}

// Sets `found` if a byte of the shadow is still 0.
__global__ void cuwhy_scan(const uint8_t* shadow, uint64_t bytes, uint32_t* found) {
  for (Word at = thread_in_grid(); at < bytes; at += threads_in_grid()) {
    if (shadow[at] != 0) continue;
    *found = 1;
    return;
  }
}

// Follows a copy.
__global__ void cuwhy_merge(const uint8_t* from, uint64_t bytes, uint8_t* to) {
  for (Word at = thread_in_grid(); at < bytes; at += threads_in_grid())
    if (from[at] != 0) to[at] = 1;
}
}

}  // namespace cuwhy::gpu
