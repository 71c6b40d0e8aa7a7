#include "plan/code.h"

namespace cuwhy::plan {

using ptx::Operand;
using ptx::Type;

uint32_t address_bits(Type type) {
  if (type == Type::b64 || type == Type::u64 || type == Type::s64) return 64;
  return type == Type::b32 || type == Type::u32 || type == Type::s32 ? 32 : 0;
}

uint32_t address_bits(const ptx::Function& function, Register reg) {
  const ptx::Registers& declaration = function.declaration_of(reg);
  return declaration.vector == 1 ? address_bits(declaration.type) : 0;
}

namespace {

void collect_registers(const Operand& operand, std::vector<Register>& out) {
  for_each_part(operand, [&](const Operand& part) {
    if (is_register(part)) out.push_back(part.index);
  });
}

}  // namespace

std::vector<Register> registers_written(const ptx::Instruction& instruction) {
  std::vector<Register> written;
  if (writes_first_operand(instruction)) collect_registers(instruction.operands[0], written);
  return written;
}

std::vector<Register> registers_read(const ptx::Instruction& instruction) {
  std::vector<Register> read;
  if (instruction.guard) collect_registers(*instruction.guard, read);
  for (const Operand& operand : instruction.operands.subspan(writes_first_operand(instruction) ? 1 : 0))
    collect_registers(operand, read);
  return read;
}

const ptx::Variable* variable_named(const ptx::Module& module, const ptx::Function& function, const Operand& operand) {
  if (operand.kind == Operand::Kind::variable) return &module.variables[operand.index];
  return operand.kind == Operand::Kind::local ? &function.variables[operand.index] : nullptr;
}

std::vector<const ptx::Instruction*> sole_definitions(const ptx::Function& function) {
  std::vector<const ptx::Instruction*> definitions(function.register_count());
  std::vector<bool> written(definitions.size());
  for (const Operand& parameter : function.parameters)
    if (is_register(parameter)) written[parameter.index] = true;
  for_each_instruction(function, [&](StatementIndex, const ptx::Instruction& instruction) {
    for (const Register reg : registers_written(instruction)) {
      definitions[reg] = written[reg] ? nullptr : &instruction;
      written[reg] = true;
    }
  });
  return definitions;
}

const Operand& copied_operand(const std::vector<const ptx::Instruction*>& definitions, const Operand& operand) {
  constexpr int longest_chain = 16;
  const Operand* at = &operand;
  for (int step = 0; step < longest_chain && is_register(*at); step++) {
    const ptx::Instruction* definition = definitions[at->index];
    if (!definition || !is_register(definition->operands[0])) break;
    if (definition->form->opcode != ptx::Opcode::mov && definition->form->opcode != ptx::Opcode::cvta) break;
    if (!definition->operands[1].items.empty()) break;
    at = &definition->operands[1];
  }
  return *at;
}

Call parts_of_call(const ptx::Instruction& call) {
  Call parts;
  for (const Operand& operand : call.operands) {
    if (operand.kind == Operand::Kind::list) {
      (parts.target ? parts.arguments : parts.results) = operand.items;
    } else if (!parts.target) {
      parts.target = &operand;
    }
  }
  return parts;
}

}  // namespace cuwhy::plan
