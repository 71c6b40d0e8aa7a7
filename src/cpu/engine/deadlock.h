// Tells whether the kernels of this process have come to a standstill, and if so ends them.
#pragma once

#include <chrono>

#include "cpu/engine/warp.h"

namespace cuwhy::cpu {

// One core's share of a grid. A deadlock can only be proved while all of them, of every grid, hold still.
class Residents {
 public:
  explicit Residents(Grid& grid);
  Residents(const Residents&) = delete;
  ~Residents();

  // To be called between two turns of a cluster: another core may want to look at them.
  void offer_inspection();
  // To be called after a round in which no cluster has ended or begun, and after one in which some has.
  void note_stall();
  void note_progress() { stalled_since_ = {}; }

  Grid& grid;
  std::vector<std::unique_ptr<Cluster>> clusters;  // may hold nulls

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point stalled_since_;
  Clock::duration patience_;
  u32 attempts_ = 0;
};

}  // namespace cuwhy::cpu
