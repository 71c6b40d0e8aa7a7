#include "cpu/engine/scheduler.h"

#include <algorithm>

#include "cpu/engine/program.h"

namespace cuwhy::cpu {
namespace {

using State = Group::State;

constexpr u32 first_local_address = 64;
constexpr u64 max_local_bytes = 512 << 10;
constexpr u32 max_call_depth = 1 << 14;

void release_if_complete(Block& block, Barrier& barrier) {
  const u32 expected = barrier.expected == 0 ? block.live_warps : std::min(barrier.expected, block.live_warps);
  if (barrier.arrived == 0 || barrier.arrived < expected) return;
  for_each_lane(barrier.waiting, [&](u32 index) {
    Warp& warp = block.warps[index];
    warp.blocked = false;
    warp.barrier_votes = barrier.votes;
  });
  barrier = {};
}

// A warp arrives once all its live lanes have. Each group waits at the op after its barrier's.
bool arrive_at_barrier(Warp& warp) {
  const auto arrived = [](const Group& group) { return group.state == State::at_barrier; };
  if (warp.groups.empty() || !std::ranges::all_of(warp.groups, arrived)) return false;
  Barrier& barrier = warp.block->barriers[warp.barrier];
  for (Group& group : warp.groups) {
    group.state = State::ready;
    warp.blocked |= static_cast<const BarrierKind*>(group.pc[-1].data)->waits;
  }
  ++barrier.arrived;
  if (warp.blocked) barrier.waiting |= 1U << warp.index;
  release_if_complete(*warp.block, barrier);
  return true;
}

bool runs_before(const Group& a, const Group& b) {
  if (a.frame == b.frame) return a.pc < b.pc;
  return a.frame->depth != b.frame->depth ? a.frame->depth > b.frame->depth : a.frame->call < b.frame->call;
}

// Makes the ready group that is furthest behind the running one, and gives its next op.
const Op* take_next_group(Warp& warp) {
  const Group* best = nullptr;
  for (const Group& group : warp.groups)
    if (group.state == State::ready && (best == nullptr || runs_before(group, *best))) best = &group;
  if (best == nullptr) return nullptr;

  const Op* const pc = best->pc;
  warp.enter(best->frame);
  warp.mask = 0;
  warp.stop = parked();
  for (size_t index = warp.groups.size(); index-- > 0;) {
    Group& group = warp.groups[index];
    if (group.frame != warp.frame || group.state > State::yielded) continue;
    if (group.pc == pc) {
      warp.mask |= group.lanes;
      group = warp.groups.back();
      warp.groups.pop_back();
    } else if (group.state == State::ready) {
      warp.stop = std::min(warp.stop, group.pc);
    }
  }
  return pc;
}

void run_group(Warp& warp, const Op* op) {
  try {
    if (warp.watcher != nullptr) op = run_watched(op, warp.stop, warp);
    while (op < warp.stop) op = op->run(op, warp);
  } catch (const Unsupported& unsupported) {
    if (warp.grid->status.exchange(CUDA_ERROR_NOT_SUPPORTED) != CUDA_ERROR_NOT_SUPPORTED)
      warp.grid->launch.kernel->report(unsupported.what + ", which the CPU device does not support",
                                       *warp.frame->routine, *op);
    throw Fault{CUDA_ERROR_NOT_SUPPORTED};
  }
  if (op != parked()) warp.park(op);
}

struct Progress {
  bool ran = false;
  bool polling = false;
};

void run_warp(Warp& warp, Progress& progress) {
  while (!warp.blocked && !warp.groups.empty()) {
    if (const Op* op = take_next_group(warp)) {
      run_group(warp, op);
      progress.ran = true;
    } else if (!arrive_at_barrier(warp) && !resolve_collectives(warp, false)) {
      progress.polling |= std::ranges::count(warp.groups, State::yielded, &Group::state) != 0;
      return;
    } else {
      progress.ran = true;
    }
  }
}

void wake_yielded(Cluster& cluster) {
  for (Block& block : cluster.blocks)
    for (Warp& warp : block.warps)
      for (Group& group : warp.groups)
        if (group.state == State::yielded) group.state = State::ready;
}

// No thread can run. The checking layer must not be what holds them up, so its own votes go on without absent lanes.
bool force_added_collective(Cluster& cluster) {
  return std::ranges::any_of(cluster.blocks, [](Block& block) {
    return std::ranges::any_of(block.warps, [](Warp& warp) { return resolve_collectives(warp, true); });
  });
}

void prepare_warp(Warp& warp, Grid& grid, Block& block, u32 index) {
  warp.grid = &grid;
  warp.block = &block;
  warp.index = index;
  warp.set_bank(invariant_bank, grid.invariants.data());
  const Extent& shape = grid.launch.block;
  std::array<u32, 3> point = shape.point(index * warp_size);
  for (u32 lane = 0; lane < warp_size; ++lane) {
    for (u32 axis = 0; axis < 3; ++axis) warp.thread[axis][lane] = point[axis];
    for (u32 axis = 0; axis < 3 && ++point[axis] == shape.size[axis]; ++axis) point[axis] = 0;
  }
}

void start_block(Block& block, Grid& grid, const Routine& entry) {
  const u32 threads = grid.launch.block.volume();
  block.live_warps = block.warps.size();
  block.barriers = {};
  for (Warp& warp : block.warps) {
    const u32 lanes = std::min(warp_size, threads - warp.index * warp_size);
    warp.mask = warp.alive = all_lanes >> (warp_size - lanes);
    warp.frame = nullptr;
    warp.frame = warp.open_frame(entry, nullptr);
    warp.polls = warp.idle_polls = warp.laps = 0;
    warp.park(entry.ops.data());
  }
}

}  // namespace

void Warp::enter(Frame* target) {
  frame = target;
  set_bank(frame_bank, target->registers.data());
  set_bank(constant_values, target->routine->constants.data());
}

void Warp::note_poll(const Op* op, u64 seen) {
  u64& last = last_polled[reinterpret_cast<uintptr_t>(op) / sizeof(Op) % last_polled.size()];
  idle_polls = std::exchange(last, seen) == seen ? idle_polls + 1 : 0;
  ++polls;
}

void Warp::grow_local(u64 bytes) {
  if (bytes <= local.size() * sizeof(u32)) return;
  if (bytes > max_local_bytes) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
  local.resize(round_up(bytes, 128) / sizeof(u32));
}

Frame* Warp::open_frame(const Routine& routine, const Op* call) {
  if (frame != nullptr && frame->depth == max_call_depth) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
  if (spare_frames.empty()) spare_frames.push_back(&frames.emplace_back());
  Frame* const opened = spare_frames.back();
  spare_frames.pop_back();
  opened->routine = &routine;
  opened->caller = frame;
  opened->call = call;
  opened->lanes = mask;
  opened->depth = frame != nullptr ? frame->depth + 1 : 0;
  const u32 below = frame != nullptr ? frame->local_top : first_local_address;
  opened->local_base = (below + routine.local_alignment - 1) & ~(routine.local_alignment - 1);
  opened->local_top = opened->local_base + routine.local_bytes;
  if (routine.local_bytes != 0) grow_local(opened->local_top);
  const size_t registers = routine.register_bytes / sizeof(Lanes<u32>);
  if (opened->registers.size() < registers) opened->registers.resize(registers);
  return opened;
}

void Warp::leave_frame(Frame* left) {
  left->lanes &= ~mask;
  if (left->lanes == 0) spare_frames.push_back(left);
}

void Warp::exit_running_lanes() {
  for (Frame* open = frame; open != nullptr; open = open->caller) leave_frame(open);
  alive &= ~mask;
  Cluster& cluster = *block->cluster;
  cluster.live_threads -= std::popcount(mask);
  if (cluster.arrived != 0) {
    for_each_lane(mask, [&](u32 lane) { cluster.arrived -= cluster_phase[lane] > cluster.phase ? 1 : 0; });
    cluster.check_barrier();
  }
  if (alive != 0) return;
  --block->live_warps;
  for (Barrier& waiting : block->barriers)
    if (waiting.arrived != 0) release_if_complete(*block, waiting);
}

void compute_invariants(Grid& grid) {
  const Routine& entry = grid.launch.kernel->entry();
  grid.invariants.resize(entry.invariant_bytes / sizeof(Lanes<u32>));
  Warp warp{.mask = all_lanes, .alive = all_lanes, .grid = &grid};
  warp.set_bank(constant_values, entry.constants.data());
  warp.set_bank(invariant_bank, grid.invariants.data());
  for (const Op& op : entry.invariant_ops) op.run(&op, warp);
}

std::unique_ptr<Cluster> make_cluster(Grid& grid) {
  const Launch& launch = grid.launch;
  auto cluster = std::make_unique<Cluster>();
  cluster->blocks.resize(launch.cluster.volume());
  for (u32 rank = 0; Block & block : cluster->blocks) {
    block.cluster = cluster.get();
    block.rank = rank++;
    block.shared_size = round_up(launch.kernel->reserved_shared + launch.kernel->static_shared + launch.dynamic_shared,
                                 sizeof(Lanes<u32>));
    block.shared.resize(block.shared_size / sizeof(Lanes<u32>));
    block.warps.resize(round_up(launch.block.volume(), warp_size) / warp_size);
    for (u32 index = 0; Warp & warp : block.warps) prepare_warp(warp, grid, block, index++);
  }
  return cluster;
}

void start_cluster(Cluster& cluster, Grid& grid, u64 number) {
  const Launch& launch = grid.launch;
  Extent clusters;
  for (u32 axis = 0; axis < 3; ++axis) clusters.size[axis] = launch.grid.size[axis] / launch.cluster.size[axis];
  cluster.number = number;
  cluster.index = clusters.point(number);
  cluster.live_threads = cluster.blocks.size() * launch.block.volume();
  cluster.arrived = 0;
  ++cluster.phase;
  for (Block& block : cluster.blocks) {
    block.index = launch.cluster.point(block.rank);
    for (u32 axis = 0; axis < 3; ++axis) block.index[axis] += cluster.index[axis] * launch.cluster.size[axis];
    start_block(block, grid, launch.kernel->entry());
  }
}

bool advance(Cluster& cluster, u32 laps, Watcher* watcher) {
  const Grid& grid = *cluster.blocks.front().warps.front().grid;
  std::array<Lanes<u32>, scratch_bytes / sizeof(Lanes<u32>)> scratch;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) {
      warp.lap_limit = laps;
      warp.watcher = watcher;
      warp.set_bank(scratch_bank, scratch.data());
    }
  }
  while (cluster.live_threads != 0) {
    Progress progress;
    for (Block& block : cluster.blocks)
      for (Warp& warp : block.warps) run_warp(warp, progress);
    if (grid.stopped()) return false;
    if (progress.ran) continue;
    if (progress.polling) wake_yielded(cluster);
    if (progress.polling || !force_added_collective(cluster)) return false;
  }
  return true;
}

}  // namespace cuwhy::cpu
