// Registers that are read where no write can have come before.
#include <algorithm>

#include "ptx/validate/flow.h"

namespace cuwhy::ptx {
namespace {

// Compilers copy, pack, mask, choose between and pass on undefined values, as for a struct's padding or a variable that
// is set on one path only. The fault, if any, is in computing with one.
bool only_moves(const Instruction& instruction, const Operand& read) {
  if (&read == instruction.guard) return false;
  const Form& form = *instruction.form;
  switch (form.opcode) {
    case Opcode::mov:
    case Opcode::prmt:
    case Opcode::bfi:
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::shf:
    case Opcode::cvt:
    case Opcode::mma:
    case Opcode::wmma:
    case Opcode::wgmma:
    case Opcode::tex:
    case Opcode::tld4:
    case Opcode::suld:
    case Opcode::sust: return true;
    case Opcode::selp: return &read != &instruction.operands[3];
    case Opcode::shfl: return &read == &instruction.operands[1];
    case Opcode::st:
      return &read != instruction.operands[0].items.data() &&
             (form.space() == Space::param || form.space() == Space::local || form.vector > 1);
    default: return false;
  }
}

class UnsetRegisters {
 public:
  UnsetRegisters(Context& context, Flow& flow)
      : context_(context), flow_(flow), is_settled_(flow.write_counts.size()) {}

  // In reverse postorder a write that can precede a read comes first, unless a loop carries it round.
  void run() {
    for (const Operand& parameter : context_.function->parameters) {
      if (parameter.kind == Operand::Kind::reg && parameter.index < is_settled_.size())
        is_settled_[parameter.index] = true;
    }
    for (const uint32_t block : flow_.order) {
      for (uint32_t i = flow_.blocks[block].first; i < flow_.blocks[block].end; ++i) {
        const Flow::Step& step = flow_.steps[i];
        for (const Operand* read : flow_.reads(step)) {
          if (!is_settled_[read->index]) consider(block, step, *read);
        }
        for (const Operand* written : flow_.writes(step)) is_settled_[written->index] = true;
      }
    }
  }

 private:
  void consider(uint32_t block, const Flow::Step& step, const Operand& read) {
    const Instruction& instruction = *step.instruction;
    if (context_.is_compiler_output ? only_moves(instruction, read) : is_filler(instruction, read)) return;
    is_settled_[read.index] = true;
    const bool is_written = flow_.write_counts[read.index] > 0;
    const bool may_skip_first_time =
        (instruction.guard && instruction.guard != &read) || instruction.form->opcode == Opcode::selp;
    if (is_written && is_carried_to(block, read.index, may_skip_first_time)) return;
    context_.warn("unset-register", read.name,
                  quoted(read.name) + (is_written ? " is read before any instruction writes it"
                                                  : " is read, but no instruction writes it"),
                  "give it a value first");
  }

  // The unused element of a vector, such as a texture's fourth coordinate.
  static bool is_filler(const Instruction& instruction, const Operand& read) {
    const auto is_read = [&](const Operand& operand) { return &operand == &read; };
    const bool may_fill = instruction.form->opcode == Opcode::mov || effect_of(instruction) == Effect::memory;
    return may_fill && only_moves(instruction, read) && std::ranges::none_of(instruction.operands, is_read);
  }

  // The blocks that `start` leads to through `next`, other than through `avoided`.
  template <class Next>
  std::vector<bool> reach(std::vector<uint32_t> pending, uint32_t avoided, Next next) {
    std::vector<bool> reached(flow_.blocks.size());
    while (!pending.empty()) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (block == avoided || reached[block]) continue;
      reached[block] = true;
      for (const uint32_t other : next(block)) pending.push_back(other);
    }
    return reached;
  }

  // Whether a write can run before the block first does, or before any time that it does if the read may be skipped.
  bool is_carried_to(uint32_t block, uint32_t index, bool may_skip_first_time) {
    if (!flow_.spend(flow_.steps.size() + flow_.edges.size())) return true;
    if (predecessors_.empty()) predecessors_ = flow_.predecessors();
    const uint32_t avoided = may_skip_first_time ? Flow::kNone : block;
    const std::vector<bool> before = reach({0}, avoided, [&](uint32_t b) { return flow_.successors(b); });
    const std::vector<bool> leading =
        reach(predecessors_[block], avoided, [&](uint32_t b) { return std::span(predecessors_[b]); });
    return std::ranges::any_of(flow_.order,
                               [&](uint32_t other) { return before[other] && leading[other] && writes(other, index); });
  }

  bool writes(uint32_t block, uint32_t index) const {
    for (uint32_t i = flow_.blocks[block].first; i < flow_.blocks[block].end; ++i) {
      if (std::ranges::count(flow_.writes(flow_.steps[i]), index, &Operand::index)) return true;
    }
    return false;
  }

  Context& context_;
  Flow& flow_;
  std::vector<uint8_t> is_settled_;  // written, or already weighed
  std::vector<std::vector<uint32_t>> predecessors_;
};

}  // namespace

void warn_of_unset_registers(Context& context, Flow& flow) { UnsetRegisters(context, flow).run(); }

}  // namespace cuwhy::ptx
