#include "plan/dependence.h"

#include <algorithm>

namespace cuwhy::plan {

using ptx::Effect;
using ptx::Instruction;
using ptx::Operand;

Dependences::Dependences(const ptx::Function& function)
    : function_(function),
      block_of_(function.body.size()),
      readers_(function.register_count()),
      writers_(function.register_count()) {
  for_each_instruction(function, [&](StatementIndex at, const Instruction& instruction) {
    statement_of_step_.push_back(at);
    for (const Register reg : registers_read(instruction)) readers_[reg].push_back(at);
    for (const Register reg : registers_written(instruction)) writers_[reg].push_back(at);
  });
  if (!flow_.trace(function)) return;
  predecessors_ = flow_.predecessors();
  joins_ = flow_.joins();
  for (uint32_t block = 0; block < flow_.blocks.size(); block++)
    for (const StatementIndex at : statements_in(block)) block_of_[at] = block;
}

std::span<const StatementIndex> Dependences::statements_in(uint32_t block) const {
  return std::span(statement_of_step_).first(flow_.blocks[block].end).subspan(flow_.blocks[block].first);
}

std::vector<bool> Dependences::blocks_that_come_to(const Test& wanted) const {
  std::vector<bool> found(flow_.blocks.size());
  std::vector<uint32_t> pending;
  for (const StatementIndex at : statement_of_step_)
    if (wanted(at, instruction(at))) pending.push_back(block_of_[at]);
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (found[block]) continue;
    found[block] = true;
    pending.insert(pending.end(), predecessors_[block].begin(), predecessors_[block].end());
  }
  return found;
}

// The blocks between a branch and the point where its ways join, less those that were claimed before.
std::vector<uint32_t> Dependences::claim_region(uint32_t branch, std::vector<bool>& claimed) const {
  std::vector<uint32_t> region, pending(flow_.successors(branch).begin(), flow_.successors(branch).end());
  std::vector<bool> seen(claimed.size());
  while (!pending.empty()) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (block == joins_[branch] || seen[block]) continue;
    seen[block] = true;
    if (!claimed[block]) region.push_back(block);
    claimed[block] = true;
    pending.insert(pending.end(), flow_.successors(block).begin(), flow_.successors(block).end());
  }
  return region;
}

Dependences::Influence Dependences::influence(const Test& is_source, const Test& of_interest) const {
  const bool is_lost = joins_.empty();
  Influence found = {std::vector(readers_.size(), is_lost), std::vector(function_.body.size(), is_lost)};
  if (is_lost) return found;
  const std::vector<bool> matters = of_interest ? blocks_that_come_to(of_interest) : std::vector<bool>();
  std::vector<bool> claimed(flow_.blocks.size());
  std::vector<Register> pending;
  // Where only the running of a write is in doubt, a register that has no other is either that or unused.
  const auto change_results = [&](StatementIndex at, bool only_if_merged) {
    for (const Register reg : registers_written(instruction(at))) {
      if (found.registers[reg] || (only_if_merged && writers_[reg].size() == 1)) continue;
      found.registers[reg] = true;
      pending.push_back(reg);
    }
  };
  const auto follow_branch = [&](StatementIndex at) {
    const uint32_t block = block_of_[at];
    const auto is_dead_end = [&](uint32_t next) { return !matters[next]; };
    if (of_interest && (flow_.leaves(block) || std::ranges::any_of(flow_.successors(block), is_dead_end)) &&
        flow_.successors(block).size() <= 2)
      return;
    found.branches.push_back(at);
    for (const uint32_t inside : claim_region(block, claimed)) {
      for (const StatementIndex controlled : statements_in(inside)) {
        found.statements[controlled] = true;
        change_results(controlled, true);
      }
    }
  };
  for (const StatementIndex at : statement_of_step_)
    if (is_source(at, instruction(at))) change_results(at, false);
  while (!pending.empty()) {
    const Register reg = pending.back();
    pending.pop_back();
    for (const StatementIndex at : readers_[reg]) {
      const Instruction& reader = instruction(at);
      if (reader.guard && reader.guard->index == reg) found.statements[at] = true;
      if (effect_of(reader) == Effect::branch || effect_of(reader) == Effect::leave) follow_branch(at);
      change_results(at, false);
    }
  }
  std::ranges::sort(found.branches);
  return found;
}

std::vector<bool> Dependences::following(std::vector<Register> registers, const Test& carries) const {
  std::vector<bool> found(readers_.size());
  while (!registers.empty()) {
    const Register reg = registers.back();
    registers.pop_back();
    if (found[reg]) continue;
    found[reg] = true;
    for (const StatementIndex at : readers_[reg])
      if (carries(at, instruction(at)))
        std::ranges::copy(registers_written(instruction(at)), std::back_inserter(registers));
  }
  return found;
}

std::vector<bool> Dependences::feeding(std::vector<Register> registers) const {
  std::vector<bool> found(function_.body.size()), seen(readers_.size());
  while (!registers.empty()) {
    const Register reg = registers.back();
    registers.pop_back();
    if (seen[reg]) continue;
    seen[reg] = true;
    for (const StatementIndex at : writers_[reg]) {
      found[at] = true;
      std::ranges::copy(registers_read(instruction(at)), std::back_inserter(registers));
    }
  }
  return found;
}

std::vector<Register> Dependences::maybe_unset() const {
  std::vector<Register> unset;
  if (joins_.empty()) return unset;
  // Stamped with the register in hand, so that nothing needs clearing.
  constexpr Register none = ~0U;
  std::vector<Register> sets(flow_.blocks.size(), none), seen(flow_.blocks.size(), none);
  std::vector<StatementIndex> first_set(flow_.blocks.size());
  for (Register reg = 0; reg < readers_.size(); reg++) {
    for (const StatementIndex at : writers_[reg])
      if (!instruction(at).guard && std::exchange(sets[block_of_[at]], reg) != reg) first_set[block_of_[at]] = at;
    std::vector<uint32_t> pending;
    for (const StatementIndex at : readers_[reg])
      if (sets[block_of_[at]] != reg || at <= first_set[block_of_[at]]) pending.push_back(block_of_[at]);
    while (!pending.empty() && seen[0] != reg) {
      const uint32_t block = pending.back();
      pending.pop_back();
      if (std::exchange(seen[block], reg) == reg) continue;
      std::ranges::copy_if(predecessors_[block], std::back_inserter(pending),
                           [&](uint32_t before) { return sets[before] != reg; });
    }
    const auto names_it = [&](const Operand& parameter) { return is_register(parameter) && parameter.index == reg; };
    if (seen[0] == reg && std::ranges::none_of(function_.parameters, names_it)) unset.push_back(reg);
  }
  return unset;
}

bool reads_thread_register(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands, [](const Operand& operand) {
    return operand.kind == Operand::Kind::special &&
           std::ranges::none_of(std::array{"%ctaid", "%ntid", "%nctaid", "%cluster", "%ncluster", "%dynamic_smem"},
                                [&](const char* same_for_all) { return operand.name.starts_with(same_for_all); });
  });
}

const Operand* parameter_loaded(const ptx::Function& function, const Instruction& instruction) {
  if (instruction.form->opcode != ptx::Opcode::ld || instruction.operands[1].items.empty()) return nullptr;
  const Operand& base = instruction.operands[1].items[0];
  const auto found = std::ranges::find_if(function.parameters, [&](const Operand& parameter) {
    return !is_register(base) && parameter.kind == base.kind && parameter.index == base.index;
  });
  return found == function.parameters.end() ? nullptr : &*found;
}

}  // namespace cuwhy::plan
