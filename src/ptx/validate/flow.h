// A function's control flow, and the warnings that need it.
//
// Each warning is of something that is wrong whenever it runs, not of something that may be: compilers leave values
// undefined on purpose, and know of paths that are never taken.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ptx/validate/context.h"

namespace cuwhy::ptx {

class Flow {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Step {
    const Instruction* instruction;
    Position position;
    uint32_t first_write, first_read, end;  // into `uses`
  };
  struct Block {
    uint32_t first = 0, end = 0;  // steps
    uint32_t first_edge = 0, end_edge = 0;
    uint32_t rank = kNone;  // in reverse postorder; kNone if nothing reaches it
    bool falls_in = true;   // the block before it runs on into it
  };
  // How a value differs between the threads of a block.
  enum class Spread : uint8_t { constant, unknown, by_thread_alone, by_thread };

  // Checks the context's function, which has no errors. The object is reused for its memory.
  void warn(Context& context);

  // Only finds the blocks and their order. False if that is more work than the function's size allows.
  bool trace(const Function& function);

  std::span<const uint32_t> successors(uint32_t block) const {
    return {edges.data() + blocks[block].first_edge, edges.data() + blocks[block].end_edge};
  }
  std::span<const Operand* const> writes(const Step& step) const {
    return {uses.data() + step.first_write, uses.data() + step.first_read};
  }
  std::span<const Operand* const> reads(const Step& step) const {
    return {uses.data() + step.first_read, uses.data() + step.end};
  }
  std::vector<std::vector<uint32_t>> predecessors() const;
  bool leaves(uint32_t block) const;
  // Each block's immediate post-dominator, where `blocks.size()` follows every way out. Paths that never leave are
  // ignored. Empty once the budget is spent.
  std::vector<uint32_t> joins();
  // The searches of one function share a budget in proportion to its size. False once it is spent.
  bool spend(size_t work) { return (budget_ -= static_cast<int64_t>(work)) > 0; }

  std::vector<Step> steps;
  std::vector<Block> blocks;           // the last stands for the end of the body
  std::vector<uint32_t> edges, order;  // `order` lists the blocks by rank
  std::vector<const Operand*> uses;    // of registers
  std::vector<uint8_t> write_counts;   // by register: 0, 1, or 2 for more
  bool has_barrier = false;
  std::vector<Spread> guards;  // by step

 private:
  bool build(const Function& function);
  void add_step(const Instruction& instruction, Position position);
  void add_uses(const Operand& operand);
  void connect(const Function& function, std::span<const uint32_t> block_of_label);
  void rank_blocks();
  bool refine(std::vector<uint32_t>& joins, std::span<const uint32_t> postorder, std::span<const uint32_t> number);
  void warn_of_open_end(Context& context) const;

  uint32_t register_limit_ = 0;
  int64_t budget_ = 0;
};

void warn_of_unset_registers(Context& context, Flow& flow);
// Follows values forward to warn of bad accesses; also fills `flow.guards`.
void trace_values(Context& context, Flow& flow);
void warn_of_divergent_barriers(Context& context, Flow& flow);

}  // namespace cuwhy::ptx
