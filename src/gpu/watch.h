// The layouts of the shadows, which the host, the tracking code and its routines agree on.
#pragma once

#include <cstddef>

#include "gpu/abi.h"

namespace cuwhy::gpu {

// How an access bears on others. Of two that do not conflict, a cell keeps the higher.
enum Kind : uint32_t {
  atomic_read,
  narrow_read,  // atomic for its own block only
  atomic_write,
  narrow_write,
  volatile_read,  // in shared memory; elsewhere volatile counts as atomic
  plain_read,
  volatile_write,
  plain_write,
};

// How far apart threads are.
enum Spread : uint32_t { one_thread, one_warp, one_block, whole_grid };

// A thread's epoch counts the block's barriers, and below that the warp's since. A count that is full stays so, and
// then passes for later than any.
constexpr uint32_t warp_epoch_bits = 5, last_warp_epoch = 31, last_block_epoch = 511;
constexpr uint32_t block_numbers = 1 << 14, last_tag = 15, unknown_site = 511, unknown_writer = 63;

// The latest accesses to some bytes that are not ordered among themselves, told by one of them. Whatever it forgets
// can only hide a race.
struct Cell {
  uint32_t thread;
  uint32_t block;            // its number's low bits; in shared memory, which of the slot's tenants
  uint32_t tag;              // of the launch: cells with another are empty
  uint32_t spread;           // of all that it stands for
  uint32_t written_in_warp;  // since the last barrier, before these accesses
  uint32_t written;          // by this block; in shared memory, it holds a value
  uint32_t epoch;
  uint32_t site;
  uint32_t kind;
  uint32_t value;  // a hash of what a write stores; after that, the write's site
};

// In memory a cell is one word.
using PackedCell = unsigned long long;

constexpr PackedCell packed(const Cell& cell) {
  return PackedCell{cell.epoch | cell.site << 14 | cell.kind << 23 | cell.value << 26} << 32 |
         (cell.thread | cell.block << 10 | cell.tag << 24 | cell.spread << 28 | cell.written_in_warp << 30 |
          cell.written << 31);
}

constexpr Cell unpacked(PackedCell word) {
  const auto low = static_cast<uint32_t>(word), high = static_cast<uint32_t>(word >> 32);
  return {low & 1023, low >> 10 & 16383, low >> 24 & 15,   low >> 28 & 3,  low >> 30 & 1,
          low >> 31,  high & 16383,      high >> 14 & 511, high >> 23 & 7, high >> 26};
}

// An array of global memory that has a shadow in this launch.
struct Watched {
  Bounds bounds;
  uint64_t cells;     // for the granule at `bounds.low`
  uint64_t written;   // a byte for each of the array's, 1 once it is written; or 0
  uint64_t granules;  // how many have a cell
  uint32_t shift;     // a granule has 1 << shift bytes
  uint32_t unused;
};

// The epochs at which a warp or a block made its earlier accesses visible, the last two times.
struct Releases {
  uint32_t time;  // of the last, by the launch's clock
  uint16_t last, before;
};

struct BlockOrder {
  Releases to_device;
  uint32_t
      acquired;  // the clock, plus 1, when one of its threads last read something that a release may have published
  uint32_t unused;
};

// One for each tracked launch. `count` Watched follow it, in ascending order.
struct Watch {
  uint32_t count, tag, clock;
  uint8_t finds_races, shared_starts_unset, shared_shift, unused;
  uint64_t blocks, warps;  // BlockOrder and Releases; 0 if the kernel has no releases
  // Blocks share slots of cells, of which the newest tenant has the use.
  uint64_t shared_cells;
  uint32_t shared_bytes, shared_slots;
  uint64_t shared_blocks;  // how many of the blocks are followed in shared memory
};

// What a tracking kernel takes after its other parameters.
constexpr const char* watch_parameter = "cuwhy_watch";
struct WatchHeader {
  uint64_t watch;
  uint64_t wanted;  // a bit for each pointer, and these:
};
constexpr uint64_t wants_shared = 1ULL << 63, wants_frame = 1ULL << 62, wants_others = 1ULL << 61;
constexpr uint64_t wants_pointer(size_t index) { return index < 61 ? 1ULL << index : wants_others; }

// Padding is shorter than its struct's alignment, so an aligned run of this many bytes holds a member too.
constexpr uint32_t padding_reach = 16;

// The `what` of cuwhy_track.
constexpr uint32_t what_width = 0xFF, what_kind_shift = 8, what_reads = 1 << 11, what_writes = 1 << 12,
                   what_in_frame = 1 << 13, what_uses_at_once = 1 << 14, what_is_lenient = 1 << 15,
                   what_only_copied = 1 << 16;

// A register's taint is 0, or the site of the load plus 1, with these.
constexpr uint32_t taint_origin = 0x7FFF, taint_of_register = 0x7FFF, taint_use_shift = 15;
constexpr uint32_t taint_only_copied = 1U << 29;
constexpr uint32_t taint_near_written = 1U << 30;  // so it may be a struct's padding
constexpr uint32_t taint_in_part = 1U << 31;

// A thread's own state, in its local memory.
struct Tracker {
  struct UnsetRead {
    int64_t address;
    Bounds bounds;
    uint32_t site;
  };
  uint64_t watch;
  uint64_t shared_cells;  // for shared address 0, or 0
  uint32_t shared_low;
  uint32_t launch, block, tenant, thread, epoch;
  uint32_t has_observed;  // it has used the result of an atomic or of a flag
  uint32_t used;          // a taint that has decided a branch, or made an address at the site above its origin
  uint32_t last_read;
  UnsetRead reads[4];  // the latest, by site
};

// What the lanes of a warp tell each other when some are absent.
constexpr uint32_t roll_is_suspect = 1U << 16;

}  // namespace cuwhy::gpu
