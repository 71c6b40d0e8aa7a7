// Runs the threads of one cluster, on one core.
#pragma once

#include <memory>

#include "cpu/engine/warp.h"

namespace cuwhy::cpu {

// Makes room for a cluster of the grid. It serves for one after another.
std::unique_ptr<Cluster> make_cluster(Grid& grid);

void start_cluster(Cluster& cluster, Grid& grid, u64 number);

// Runs until all threads have ended, which gives true, or until those that can run only wait for memory to change.
bool advance(Cluster& cluster);

// What a barrier's op does beside parking its lanes.
struct BarrierKind {
  bool waits = true;
};

// Completes the warp-wide instructions for which all members wait; with `force`, all that any lane waits for.
bool resolve_collectives(Warp& warp, bool force);

}  // namespace cuwhy::cpu
