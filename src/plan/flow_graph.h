// The dominators and loops of ptx::Flow's blocks.
#pragma once

#include <optional>

#include "plan/code.h"

namespace cuwhy::plan {

struct FlowGraph {
  static constexpr uint32_t nowhere = ~0U;

  struct Block {
    StatementIndex begin = 0, end = 0;
    // The block goes to `taken` if `condition` holds or is null, else to `fallen`. `nowhere` leaves the function.
    const ptx::Operand* condition = nullptr;
    uint32_t taken = nowhere, fallen = nowhere;
    std::vector<uint32_t> predecessors;
    uint32_t dominator = 0;
    int32_t loop = -1;  // the innermost
  };
  struct Loop {
    uint32_t header = 0;
    int32_t parent = -1;
    std::vector<uint32_t> blocks;
  };

  // Those that can be reached. Each comes after its predecessors, back edges aside.
  std::vector<Block> blocks;
  std::vector<Loop> loops;  // by header

  bool dominates(uint32_t above, uint32_t below) const;
  // Loop -1 is the whole function.
  bool is_in_loop(uint32_t block, int32_t loop) const;
};

// Nothing for a function with an indirect branch, or with a loop that has two entries.
std::optional<FlowGraph> flow_graph_of(const ptx::Function& function);

}  // namespace cuwhy::plan
