// Small questions about PTX code that all of the plan asks.
#pragma once

#include <vector>

#include "ptx/ir.h"

namespace cuwhy::plan {

using Register = uint32_t;
using StatementIndex = uint32_t;

inline const ptx::Instruction* instruction_in(const ptx::Statement& statement) {
  return std::get_if<ptx::Instruction>(&statement.what);
}

template <class Visit>
void for_each_instruction(const ptx::Function& function, Visit visit) {
  for (StatementIndex at = 0; at < function.body.size(); at++)
    if (const ptx::Instruction* instruction = instruction_in(function.body[at])) visit(at, *instruction);
}

// Visits `operand` and all that is nested in it.
template <class Visit>
void for_each_part(const ptx::Operand& operand, const Visit& visit) {
  visit(operand);
  for (const ptx::Operand& item : operand.items) for_each_part(item, visit);
}

inline bool is_register(const ptx::Operand& operand) { return operand.kind == ptx::Operand::Kind::reg; }
inline bool is_integer(const ptx::Operand& operand) { return operand.kind == ptx::Operand::Kind::integer; }

// 32 or 64 for a type that could hold an address, else 0.
uint32_t address_bits(ptx::Type type);
uint32_t address_bits(const ptx::Function& function, Register reg);

std::vector<Register> registers_written(const ptx::Instruction& instruction);
std::vector<Register> registers_read(const ptx::Instruction& instruction);

// The variable that a `variable` or `local` operand names; null for any other.
const ptx::Variable* variable_named(const ptx::Module& module, const ptx::Function& function,
                                    const ptx::Operand& operand);

// For each register, the one instruction that writes it; null where there are several, or none.
std::vector<const ptx::Instruction*> sole_definitions(const ptx::Function& function);

// What `operand` is a copy of, through registers that are written once by `mov` or `cvta`.
const ptx::Operand& copied_operand(const std::vector<const ptx::Instruction*>& definitions,
                                   const ptx::Operand& operand);

struct Call {
  std::span<const ptx::Operand> results, arguments;
  const ptx::Operand* target = nullptr;  // a function, or a register for an indirect call
  bool is_direct() const { return target->kind == ptx::Operand::Kind::function; }
};
Call parts_of_call(const ptx::Instruction& call);

inline bool is_malloc(const ptx::Function& function) { return !function.has_body && function.name == "malloc"; }

}  // namespace cuwhy::plan
