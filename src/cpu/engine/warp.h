// The state of running kernels. A register is an array with one element for each lane of the warp, and an op is a
// function that loops over them. Lanes that have parted ways wait in groups; the group that is furthest behind runs
// first, which brings them together again.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "cpu/engine/launch.h"

namespace cuwhy::cpu {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;

inline constexpr u32 warp_size = 32;
using Mask = u32;
inline constexpr Mask all_lanes = ~Mask{0};

template <class T>
struct alignas(64) Lanes : std::array<T, warp_size> {};

template <class Visit>
void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<u32>(std::countr_zero(lanes)));
}

// Ends the kernel, and leaves the status on its context.
struct Fault {
  CUresult status;
};

// Something that the CPU device cannot do; `what` names it.
struct Unsupported {
  std::string what;
};

struct Op;
struct Warp;
class Watcher;
class Children;

// Returns the op to run next, or `parked()` once it has queued or ended the running lanes.
using Handler = const Op* (*)(const Op*, Warp&);

// Where values lie. `scratch` is for those that are dead before any other lanes can run: all warps share it, and an op
// may overwrite the idle lanes there. `invariants` are computed once for a launch.
enum Bank : u32 { frame_bank, constant_values, scratch_bank, invariant_bank, bank_count };
inline constexpr u32 scratch_bytes = 16 << 10;

// A byte offset, plus its Bank.
using Ref = u32;

struct Op {
  Handler run = nullptr;
  std::array<Ref, 6> ref{};   // the first operands, results first
  const Ref* refs = nullptr;  // all of them
  const void* data = nullptr;
  s64 value = 0;  // an address's offset, or the distance to a branch's target
  u32 count = 0;
  u32 statement = 0;  // in the function's body
};

inline const Op* parked() { return reinterpret_cast<const Op*>(~uintptr_t{0}); }

// Where a parameter or result lies in its function's part of local memory.
struct LocalSlot {
  u32 offset = 0, size = 0;
};

// What a Watcher needs to know of ops; `op` counts them in their routine.
struct RegisterRead {
  u32 op = 0, number = 0;  // as the PTX function counts its registers
  Ref ref = 0;
  bool wide = false;
};
struct MemoryOperand;
struct MemoryUse {
  u32 op = 0;
  const MemoryOperand* operand = nullptr;
  Ref base = 0;
  u32 size = 0;
  bool polls = false;
};

// A decoded function.
struct Routine {
  u32 function = 0;
  bool is_added = false;  // by the checking layer
  std::vector<Op> ops, invariant_ops;
  std::vector<Ref> refs;
  std::vector<Lanes<u32>> constants;
  std::vector<std::shared_ptr<const void>> data;
  u32 register_bytes = 0, invariant_bytes = 0, local_bytes = 0, local_alignment = 16;
  std::vector<LocalSlot> parameters, results;
  std::vector<RegisterRead> register_reads;
  std::vector<MemoryUse> memory_uses;
};

// One call of a routine, by any number of a warp's lanes.
struct Frame {
  const Routine* routine = nullptr;
  Frame* caller = nullptr;
  const Op* call = nullptr;
  Mask lanes = 0;  // those that have not left it
  u32 depth = 0;
  u32 local_base = 0, local_top = 0;
  std::vector<Lanes<u32>> registers;
};

struct Group {
  enum class State : u8 { ready, yielded, at_collective, at_barrier };
  Frame* frame = nullptr;
  const Op* pc = nullptr;
  Mask lanes = 0;
  State state = State::ready;
};

struct Grid {
  const Launch& launch;
  Services& services;
  AddressSpace& memory;
  u64 id = 0;
  Children* children = nullptr;
  u64 parameter_address = 0;  // set if the kernel takes it
  u64 workspace = 0;          // of a cooperative launch
  std::atomic<u64> next_cluster = 0, resident_clusters = 0;
  std::atomic<CUresult> status = CUDA_SUCCESS;
  std::vector<Lanes<u32>> invariants;

  bool stopped() const { return status != CUDA_SUCCESS; }
  void stop(CUresult why) {
    CUresult first = CUDA_SUCCESS;
    status.compare_exchange_strong(first, why);
  }
  template <class Work>
  void stop_on_fault(Work work) {
    try {
      work();
    } catch (const Fault& fault) {
      stop(fault.status);
    } catch (const Unsupported&) {
      stop(CUDA_ERROR_INVALID_PTX);
    } catch (const std::bad_alloc&) {
      stop(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    }
  }
};

struct Tally {
  u32 yes = 0, all = 0;
};

struct Barrier {
  u32 arrived = 0;   // warps
  u32 expected = 0;  // warps; 0 for the whole block
  Mask waiting = 0;  // a bit for each warp
  Tally votes;
};

struct Block;

struct Warp {
  // The running group.
  std::array<uintptr_t, bank_count> bases{};
  const Op* stop = nullptr;  // where the next group of this frame waits
  Mask mask = 0;
  Mask alive = 0;
  Frame* frame = nullptr;

  // Polling that gets nowhere makes a loop give way to other threads.
  u32 polls = 0, idle_polls = 0, laps = 0, lap_limit = 0;
  std::array<u64, 8> last_polled{};

  Watcher* watcher = nullptr;
  Grid* grid = nullptr;
  Block* block = nullptr;
  u32 index = 0;
  std::vector<Group> groups;
  std::array<Lanes<u32>, 3> thread{};
  std::vector<Lanes<u32>> local;  // word by word, so that one address in all lanes is one vector

  u32 barrier = 0;  // where its groups arrive
  bool blocked = false;
  Tally barrier_votes;
  Lanes<u32> cluster_phase{};  // the one that each lane waits for

  std::deque<Frame> frames;  // the first is the kernel's
  std::vector<Frame*> spare_frames;

  template <class T>
  T* at(Ref ref) const {
    return reinterpret_cast<T*>(bases[ref % bank_count] + ref);
  }
  void set_bank(Bank bank, const void* start) { bases[bank] = reinterpret_cast<uintptr_t>(start) - bank; }
  bool whole() const { return mask == alive; }
  // Whether a result may overwrite every lane of this register.
  bool may_overwrite(const void* place) const {
    return whole() || reinterpret_cast<uintptr_t>(place) - bases[scratch_bank] < scratch_bytes;
  }

  void enter(Frame* target);
  void note_poll(const Op* op, u64 seen);
  void grow_local(u64 bytes);
  Frame* open_frame(const Routine& routine, const Op* call);
  void leave_frame(Frame* left);
  void exit_running_lanes();

  const Op* park(const Op* pc, Group::State state = Group::State::ready) {
    groups.push_back({frame, pc, mask, state});
    return parked();
  }
};

struct Cluster;

struct Block {
  Cluster* cluster = nullptr;
  std::array<u32, 3> index{};
  u32 rank = 0;
  u32 live_warps = 0;
  std::vector<Warp> warps;
  std::array<Barrier, 16> barriers{};
  std::vector<Lanes<u32>> shared;
  u32 shared_size = 0;
};

// Blocks that run together, on one core. Without a cluster launch, that is one block.
struct Cluster {
  std::vector<Block> blocks;
  std::array<u32, 3> index{};
  u64 number = 0;
  u32 live_threads = 0, arrived = 0, phase = 0;

  void check_barrier() {
    if (arrived == 0 || arrived < live_threads) return;
    arrived = 0;
    ++phase;
  }
};

}  // namespace cuwhy::cpu
