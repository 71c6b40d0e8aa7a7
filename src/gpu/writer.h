// Writes the body of one function: the user's statements, under names that make scopes needless, and ours between them.
#pragma once

#include <fmt/format.h>

#include <array>
#include <deque>
#include <iterator>

#include "plan/plan.h"

namespace cuwhy::gpu {

// How the twin reaches the module's variables.
struct Linking {
  std::map<const ptx::Variable*, uint32_t> link_word;
  bool constants_by_address = false;

  // The space in which the twin finds what the original has in `space`.
  ptx::Space placed(ptx::Space space) const {
    return space == ptx::Space::constant && constants_by_address ? ptx::Space::global : space;
  }
};

// A register's name, or a literal.
using Value = std::string;

class Writer {
 public:
  Writer(const ptx::Module& module, const Linking& linking, const ptx::Function& function)
      : module_(module), linking_(linking), function_(function) {}

  const ptx::Variable* variable_named(const ptx::Operand& operand) const {
    return plan::variable_named(module_, function_, operand);
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  // Writes `mnemonic new-register, operands...;` and gives the register.
  template <class... Operands>
  Value compute(ptx::Type type, std::string_view mnemonic, const Operands&... operands) {
    Value result = new_register(type);
    line("{} {}, {};", mnemonic, result, fmt::join(std::array{fmt::to_string(operands)...}, ", "));
    return result;
  }
  Value new_register(ptx::Type type);
  std::string new_label();
  Value plus(const Value& value, int64_t offset);  // in 64 bits
  Value link_word(uint32_t index);

  // One of the user's operands. A variable gives its address in its own space.
  Value value(const ptx::Operand& operand);
  Value wide(const ptx::Operand& operand);    // zero-extended to 64 bits
  Value narrow(const ptx::Operand& operand);  // its low 32 bits
  Value holds(const ptx::Operand& predicate, bool wanted = true);
  std::string guard_prefix(const ptx::Instruction& instruction);  // "@p " or ""
  Value guard_of(const ptx::Instruction& instruction) { return instruction.guard ? holds(*instruction.guard) : ""; }

  // What `write` writes is skipped unless the predicate holds, or is empty.
  template <class Write>
  void only_if(const Value& predicate, Write write) {
    const std::string done = new_label();
    if (!predicate.empty()) line("@!{} bra {};", predicate, done);
    write();
    if (!predicate.empty()) line("{}:", done);
  }

  std::string name_of(const ptx::Operand& operand) const;
  std::string label_name(uint32_t label) const;
  ptx::Variable renamed(uint32_t variable) const;
  std::string register_declaration(const ptx::Registers& registers) const;
  ptx::Type type_of(plan::Register reg) const { return function_.declaration_of(reg).type; }

  void instruction(const ptx::Instruction& instruction);
  void declare(const ptx::Variable& variable);
  void define(uint32_t label);
  void directive(const ptx::Directive& directive);
  void zero(const ptx::Operand& destination, std::string_view guard);

  // Calls one of the routines. Each argument is its type and value; the result is `words` 64-bit words, or 32 bits.
  using Argument = std::pair<ptx::Type, Value>;
  std::vector<std::string> pass(std::span<const Argument> arguments);
  std::vector<Value> call(std::string_view routine, const std::vector<Argument>& arguments, uint32_t words);

  // While set, these stand in for the user's registers.
  std::map<plan::Register, Value> stand_ins;

  // The declarations of registers, then all that was written.
  std::string finish() const;

 private:
  const ptx::Module& module_;
  const Linking& linking_;
  const ptx::Function& function_;
  std::string body_;
  std::map<ptx::Type, uint32_t> register_counts_;
  uint32_t names_ = 0;
  mutable std::deque<std::string> names_of_variables_;
};

}  // namespace cuwhy::gpu
