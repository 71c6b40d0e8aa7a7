// The layouts that the host, the instrumented code and the device-side routines agree on.
#pragma once

#include <cstdint>

namespace cuwhy::gpu {

// Generic addresses, compared as signed numbers so that adding an offset to a bound cannot wrap.
struct Bounds {
  int64_t low, high;
};
constexpr int64_t far_away = int64_t{1} << 62;
// No address passes these; `high == 0` is how they are told from an array of no bytes.
constexpr int64_t unknown_low = far_away, unknown_high = 0;

// Constant memory is tested as if it lay here. Nothing is ever read at these addresses.
constexpr int64_t constant_window = int64_t{1} << 61;
constexpr int64_t window_bytes = int64_t{1} << 32;

// An address below this is a null pointer with an offset.
constexpr uint64_t null_region_bytes = uint64_t{1} << 32;

// The live allocations at one moment, in ascending order. `count` Bounds follow it.
struct Table {
  const Table* self;  // launches hold the address of a pointer to a table, so that a graph's can be swapped
  uint32_t count;
  uint32_t host_is_reachable;
};

// The parameter that a checked kernel takes after its own. Bounds for its pointer arguments follow.
struct LaunchHeader {
  uint64_t table;  // the address of a pointer to a Table; 0 if this launch cannot need one
  uint64_t serial;
};

// The words of the module's `cuwhy_link`. The addresses of the original module's variables follow.
enum Link : uint32_t { link_state, link_first_site, link_current_table, link_variables };

enum class Failure : uint32_t {
  outside_bounds = 1,
  unknown_address,
  misaligned,
  race,  // its caller is the other access
  unset_read,
  unset_value,
  unset_address,
  staged_read,  // the taint went into shared or local memory
  staged_value,
  barriers_differ,  // its `what` is the codes that were heard
  not_in_mask,
  lanes_absent,
};
enum class Window : uint32_t { global, shared, local, constant };

// What the exact test of one access is asked, in the caller's local memory. The caller only copies values that it has
// anyway: arithmetic here would be hoisted into the fast code, and arguments would claim its registers.
struct Query {
  int64_t base;  // in `access_window`
  int32_t offset;
  uint32_t width;
  Bounds bounds;  // generic; for a variable, its start in `variable_window` and the array's size
  uint64_t table;
  uint32_t launch, caller;
  uint32_t site;
  uint32_t part_offset;  // where the array starts in the variable
  uint8_t access_window, variable_window, alignment, flags;
};
constexpr uint8_t query_of_variable = 1, query_doubtful = 2, query_whole_word = 4;

// A record's key: the site in the context, the caller's site in the module plus one, and the Failure.
constexpr uint32_t key_site_shift = 32, key_caller_shift = 4;

// The failures of one kind at one site. All but `all_accesses` describe the first launch that had any.
struct Record {
  unsigned long long key;
  uint32_t ready;
  uint32_t launch;
  Bounds bounds;
  long long lowest, highest;  // from `bounds.low`, or addresses if the bounds are unknown
  unsigned long long accesses, all_accesses;
  unsigned long long threads, first_thread;
  uint32_t lowest_thread[3], highest_thread[3];
  uint32_t bitmap;  // where in the State its bit for each thread starts, or `no_bitmap`
  Window window;

  // The present run of failures, to tell a kernel that faults without end.
  long long streak_began, last_time;
  unsigned long long accesses_before_streak;
  uint32_t streak_launch, ended;

  // One of the failures in full, for those that involve other threads: the one with the lowest `rank`.
  unsigned long long rank, other, own_thread;
  long long position;
  uint32_t what, unused;
};

constexpr uint32_t most_records = 1024;
constexpr uint32_t bitmap_words = 2U << 20;
constexpr uint32_t no_bitmap = ~0U;

// One for each context, in device memory, zeroed.
struct State {
  uint32_t* doorbell;  // in host memory: set at each failure
  const Table* current_table;
  unsigned long long heap_low_complement, heap_high;
  unsigned long long bitmap_words_used;
  unsigned long long unrecorded_accesses;
  Record records[most_records];  // filled from the start
  uint32_t bitmaps[bitmap_words];
};

}  // namespace cuwhy::gpu
