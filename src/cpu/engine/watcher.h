// Runs threads one op at a time, to prove that they go round in a circle: each reads the same values from the registers
// that matter, period after period, and no word of memory that one of them polls ever changes.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "cpu/engine/loop_state.h"
#include "cpu/engine/warp.h"
#include "facts/facts.h"
#include "plan/sites.h"

namespace cuwhy::cpu {

class Watcher {
 public:
  // True if none of the cluster's threads gets anywhere, as long as the clusters seen before and after do not either.
  // More `rounds` find longer periods.
  bool stands_still(Cluster& cluster, u32 rounds);

  const Op* step(const Op* op, Warp& warp);

  // Whether all polled words still hold what the threads saw.
  bool memory_is_unchanged() const;
  // The addresses that are polled outside shared memory.
  std::vector<u64> global_polls() const;
  // Whether some cluster polls none of those, and so is past anyone's help.
  bool is_beyond_help() const { return is_beyond_help_; }

  // Who waits where, in the clusters of this grid.
  std::vector<facts::Waiters> waiters_of(const Grid& grid) const;

 private:
  // Finds a period among a thread's laps, as Brent's algorithm does.
  struct Thread {
    u64 lap = 0, anchor = 0, period = 0, last_period = 0;
    u32 laps = 0, last_laps = 0, searched = 0, search_length = 2, repeats = 0;
    bool has_run = false;
    const facts::Waiting* site = nullptr;

    void end_lap();
    bool circles() const;
  };
  struct Polled {
    u32 value;
    u64 global_address;
  };
  struct Code {
    explicit Code(const ptx::Module& module, const ptx::Function& function)
        : state(function), lines(module, function) {}
    LoopState state;
    plan::LineTable lines;
  };
  using Word = const volatile u32*;

  Code& code_of(const Warp& warp, const Routine& routine);
  const facts::Waiting* site_of(const Warp& warp, const Frame* frame, const Op* op, facts::Waiting::For what);
  const Op* access(const Op* op, Warp& warp, const MemoryUse& use, const facts::Waiting* poll);
  bool all_circle(const Cluster& cluster);
  void count_waiters(const Warp& warp);

  std::map<const Routine*, Code> code_;
  std::unordered_map<const Warp*, std::array<Thread, warp_size>> threads_;  // of the present cluster
  std::unordered_map<Word, Polled> polled_;
  std::unordered_set<Word> changed_;
  bool moves_ = false, polls_global_ = false, is_beyond_help_ = false;

  std::map<std::pair<facts::Waiting::For, std::vector<const Op*>>, facts::Waiting> sites_;
  struct Count {
    facts::Waiters waiters;
    const Block* last_block = nullptr;
  };
  std::map<const Grid*, std::map<facts::Waiting, Count>> counts_;
};

}  // namespace cuwhy::cpu
