// Runs the threads of one cluster, on one core.
#pragma once

#include <memory>

#include "cpu/engine/warp.h"

namespace cuwhy::cpu {

// To be done once, before any cluster is made.
void compute_invariants(Grid& grid);

// Makes room for a cluster of the grid. It serves for one after another.
std::unique_ptr<Cluster> make_cluster(Grid& grid);

void start_cluster(Cluster& cluster, Grid& grid, u64 number);

// Runs until all threads have ended, which gives true, or until those that can run only wait for memory to change or
// have gone round a loop `laps` times.
bool advance(Cluster& cluster, u32 laps, Watcher* watcher = nullptr);

// Runs ops from `op` up to `end`, which may move meanwhile, under the eyes of the warp's watcher.
const Op* run_watched(const Op* op, const Op* const& end, Warp& warp);

// What a barrier's op does beside parking its lanes.
struct BarrierKind {
  bool waits = true;
};

// Completes the warp-wide instructions for which all members wait; with `force`, all those of the checking layer.
bool resolve_collectives(Warp& warp, bool force);

}  // namespace cuwhy::cpu
