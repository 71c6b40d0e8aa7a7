// Barriers for the whole block that only some of its threads come to.
#include <algorithm>
#include <utility>

#include "ptx/validate/flow.h"

namespace cuwhy::ptx {
namespace {

using Spread = Flow::Spread;
constexpr uint32_t kNone = Flow::kNone;

// One with a count of threads is meant for a part of the block.
bool waits_for_block(const Instruction& instruction) {
  const Form& form = *instruction.form;
  if (form.opcode != Opcode::bar && form.opcode != Opcode::barrier) return false;
  if (form.has(".red")) return instruction.operands.size() == 3;
  return form.has(".sync") && !form.has(".warp") && instruction.operands.size() == 1;
}

class Barriers {
 public:
  Barriers(Context& context, Flow& flow) : context_(context), flow_(flow), exit_(flow.blocks.size()) {}

  void run() {
    if (!flow_.has_barrier) return;
    first_barrier_.assign(exit_, kNone);
    for (const uint32_t block : flow_.order) {
      for (uint32_t i = flow_.blocks[block].end; i-- > flow_.blocks[block].first;) {
        if (!waits_for_block(*flow_.steps[i].instruction)) continue;
        first_barrier_[block] = i;
        if (flow_.guards[i] >= Spread::by_thread_alone) report(i, *flow_.steps[i].instruction->guard);
      }
    }
    if (std::ranges::count(first_barrier_, kNone) == exit_) return;
    joins_ = flow_.joins();
    if (joins_.empty()) return;
    visited_.assign(exit_, kNone);
    for (const uint32_t block : flow_.order) {
      if (flow_.successors(block).size() == 2 && flow_.guards[flow_.blocks[block].end - 1] >= Spread::by_thread_alone)
        check_branch(block);
    }
  }

 private:
  struct Arm {
    uint32_t barrier = kNone;
    bool loops = false;  // back to the branch
    bool holds_loop = false;
  };

  Arm explore(uint32_t start, uint32_t branch) {
    Arm arm;
    ++search_;
    for (std::vector<uint32_t> pending = {start}; !pending.empty();) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (block == joins_[branch] || std::exchange(visited_[block], search_) == search_) continue;
      if (block == branch || !flow_.spend(1)) return {.loops = true};
      arm.barrier = std::min(arm.barrier, first_barrier_[block]);
      for (const uint32_t next : flow_.successors(block)) {
        arm.holds_loop |= flow_.blocks[next].rank <= flow_.blocks[block].rank;
        pending.push_back(next);
      }
    }
    return arm;
  }

  bool only_leaves(uint32_t block) const {
    return block == exit_ || (flow_.leaves(block) && flow_.blocks[block].end - flow_.blocks[block].first <= 1);
  }

  void check_branch(uint32_t block) {
    if (joins_[block] == kNone) return;
    const Arm taken = explore(flow_.successors(block)[0], block), passed = explore(flow_.successors(block)[1], block);
    // Threads may well agree on a loop's count, and may meet at two barriers as at one.
    if (taken.loops || passed.loops || (taken.barrier == kNone) == (passed.barrier == kNone)) return;
    // Threads that have exited are not waited for, and bounds guards rely on that.
    const uint32_t branch = flow_.blocks[block].end - 1;
    const bool may_be_guard = context_.is_compiler_output || flow_.guards[branch] == Spread::by_thread;
    if (only_leaves(joins_[block]) && may_be_guard) return;
    // A compiler puts a copy of a loop's test before the loop.
    if (context_.is_compiler_output && (taken.barrier == kNone ? passed : taken).holds_loop) return;
    report(std::min(taken.barrier, passed.barrier), *flow_.steps[branch].instruction->guard);
  }

  void report(uint32_t barrier, const Operand& guard) {
    if (std::ranges::count(reported_, barrier) || !flow_.spend(reported_.size())) return;
    reported_.push_back(barrier);
    const Form& form = *flow_.steps[barrier].instruction->form;
    context_.position = flow_.steps[barrier].position;
    context_.warn("divergent-barrier", context_.spelt(form, form.mnemonic),
                  "this barrier waits for the whole block, but " + quoted(guard.name) +
                      " depends on the thread and lets some pass it by",
                  "move the barrier to where all threads come");
  }

  Context& context_;
  Flow& flow_;
  const uint32_t exit_;  // a block that follows every way out
  std::vector<uint32_t> first_barrier_, joins_, visited_, reported_;
  uint32_t search_ = 0;
};

}  // namespace

void warn_of_divergent_barriers(Context& context, Flow& flow) { Barriers(context, flow).run(); }

}  // namespace cuwhy::ptx
