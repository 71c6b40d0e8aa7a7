#include "plan/flow_graph.h"

#include <algorithm>

#include "ptx/validate/flow.h"

namespace cuwhy::plan {
namespace {

using Block = FlowGraph::Block;
constexpr uint32_t nowhere = FlowGraph::nowhere;

// The first is empty, so that nothing jumps to it.
std::optional<std::vector<Block>> ranked_blocks(const ptx::Function& function) {
  ptx::Flow flow;
  if (!flow.trace(function)) return std::nullopt;
  std::vector<StatementIndex> statements;
  for_each_instruction(function, [&](StatementIndex at, const ptx::Instruction&) { statements.push_back(at); });
  std::vector<Block> blocks = {{.taken = 1}};
  for (const uint32_t index : flow.order) {
    const ptx::Flow::Block& traced = flow.blocks[index];
    Block& block = blocks.emplace_back();
    if (traced.first == traced.end) continue;
    block.begin = statements[traced.first];
    block.end = statements[traced.end - 1] + 1;
    const ptx::Instruction& last = *flow.steps[traced.end - 1].instruction;
    if (last.form->opcode == ptx::Opcode::brx) return std::nullopt;
    const auto successor = [&](size_t which) { return flow.blocks[flow.successors(index)[which]].rank + 1; };
    const bool leaves = flow.leaves(index) || last.form->opcode == ptx::Opcode::trap;
    if (!leaves) block.taken = successor(0);
    if (leaves || last.form->opcode == ptx::Opcode::bra) block.condition = last.guard;
    if (block.condition) block.fallen = successor(leaves ? 0 : 1);
  }
  for (uint32_t index = 0; index < blocks.size(); index++)
    for (const uint32_t next : {blocks[index].taken, blocks[index].fallen})
      if (next != nowhere) blocks[next].predecessors.push_back(index);
  return blocks;
}

// One pass is enough where every loop has one entry.
void find_dominators(std::vector<Block>& blocks) {
  for (uint32_t index = 1; index < blocks.size(); index++) {
    uint32_t common = blocks[index].predecessors.front();
    for (uint32_t other : blocks[index].predecessors)
      while (other < index && other != common) {
        uint32_t& later = other > common ? other : common;
        later = blocks[later].dominator;
      }
    blocks[index].dominator = common;
  }
}

bool find_loops(FlowGraph& graph) {
  for (uint32_t header = 0; header < graph.blocks.size(); header++) {
    std::vector<uint32_t> pending = graph.blocks[header].predecessors;
    std::erase_if(pending, [&](uint32_t from) { return from < header; });
    if (pending.empty()) continue;
    if (!std::ranges::all_of(pending, [&](uint32_t from) { return graph.dominates(header, from); })) return false;
    const auto index = static_cast<int32_t>(graph.loops.size());
    FlowGraph::Loop& loop = graph.loops.emplace_back(FlowGraph::Loop{header, graph.blocks[header].loop, {header}});
    graph.blocks[header].loop = index;
    while (!pending.empty()) {
      const uint32_t member = pending.back();
      pending.pop_back();
      Block& block = graph.blocks[member];
      if (block.loop == index) continue;
      if (member < header) return false;
      block.loop = index;
      loop.blocks.push_back(member);
      pending.insert(pending.end(), block.predecessors.begin(), block.predecessors.end());
    }
  }
  return true;
}

}  // namespace

bool FlowGraph::dominates(uint32_t above, uint32_t below) const {
  while (below > above) below = blocks[below].dominator;
  return below == above;
}

bool FlowGraph::is_in_loop(uint32_t block, int32_t loop) const {
  int32_t around = block == nowhere ? -1 : blocks[block].loop;
  while (around > loop) around = loops[around].parent;
  return around == loop;
}

std::optional<FlowGraph> flow_graph_of(const ptx::Function& function) {
  std::optional<std::vector<Block>> blocks = ranked_blocks(function);
  if (!blocks) return std::nullopt;
  FlowGraph graph = {std::move(*blocks)};
  find_dominators(graph.blocks);
  if (!find_loops(graph)) return std::nullopt;
  return graph;
}

}  // namespace cuwhy::plan
