#include "cpu/engine/loop_state.h"

#include <algorithm>
#include <set>
#include <utility>

namespace cuwhy::cpu {

using plan::Register;
using plan::StatementIndex;
using ptx::Opcode;

LoopState::LoopState(const ptx::Function& function)
    : function_(function),
      labels_(function.labels.size()),
      is_noted_(function.body.size()),
      matters_(function.register_count()) {
  for (StatementIndex at = 0; at < function.body.size(); ++at)
    if (const auto* label = std::get_if<ptx::DefineLabel>(&function.body[at].what)) labels_[label->index] = at;
  for (const ptx::Operand& result : function.results)
    if (plan::is_register(result)) matters_[result.index] = true;
}

void LoopState::note(StatementIndex statement) {
  if (is_noted_[statement]) return;
  is_noted_[statement] = true;
  noted_.push_back(statement);
}

bool LoopState::writes_what_matters(const ptx::Instruction& instruction) const {
  return std::ranges::any_of(plan::registers_written(instruction), [&](Register reg) { return matters_[reg]; });
}

bool LoopState::is_own_branch(const ptx::Instruction& instruction) const {
  return instruction.form->opcode == Opcode::bra &&
         (instruction.guard != nullptr || !is_added(instruction.operands[0].name));
}

bool LoopState::can_be_skipped(const ptx::Instruction& instruction) const {
  const Opcode opcode = instruction.form->opcode;
  if (opcode == Opcode::bra) return true;
  const bool is_harmless =
      opcode == Opcode::nanosleep || opcode == Opcode::mov || effect_of(instruction) == ptx::Effect::none;
  return is_harmless && !writes_what_matters(instruction);
}

// A branch decides nothing if, whichever way it goes, the next instruction of any consequence is the same.
bool LoopState::decides_something(StatementIndex branch) const {
  std::set<StatementIndex> seen, ends;
  for (std::vector<StatementIndex> pending{branch}; !pending.empty();) {
    const StatementIndex at = pending.back();
    pending.pop_back();
    if (at == branch && !seen.empty()) return true;  // a loop of its own
    if (!seen.insert(at).second) continue;
    const bool is_past_end = at == function_.body.size();
    const ptx::Instruction* instruction = is_past_end ? nullptr : plan::instruction_in(function_.body[at]);
    if (is_past_end || (instruction != nullptr && !can_be_skipped(*instruction))) {
      ends.insert(at);
      continue;
    }
    const bool jumps = instruction != nullptr && instruction->form->opcode == Opcode::bra;
    if (jumps) pending.push_back(labels_[instruction->operands[0].index]);
    if (!jumps || instruction->guard != nullptr) pending.push_back(at + 1);
  }
  return ends.size() != 1;
}

bool LoopState::update() {
  if (std::exchange(taken_in_, noted_.size()) == noted_.size()) return false;
  bool any_more = false;
  for (bool grows = true; std::exchange(grows, false);) {
    for (size_t index = noted_.size(); index-- > 0;) {
      const ptx::Instruction& instruction = *plan::instruction_in(function_.body[noted_[index]]);
      std::vector<Register> read = plan::registers_read(instruction);
      std::erase_if(read, [&](Register reg) { return static_cast<bool>(matters_[reg]); });
      if (read.empty()) continue;
      if (instruction.form->opcode == Opcode::bra ? !decides_something(noted_[index]) : can_be_skipped(instruction))
        continue;
      for (const Register reg : read) matters_[reg] = true;
      grows = any_more = true;
    }
  }
  return any_more;
}

}  // namespace cuwhy::cpu
