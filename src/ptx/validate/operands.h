#pragma once

#include <optional>
#include <string>

#include "ptx/validate/context.h"
#include "ptx/validate/signature.h"

namespace cuwhy::ptx {

struct Fault {
  std::string_view kind, where;
  std::string message, help;
};

// Tests one operand against what is expected of it. A name that nothing declares passes: it is reported elsewhere.
class OperandCheck {
 public:
  OperandCheck(const Context& context, const Instruction& instruction) : context_(context), instruction_(instruction) {}

  std::optional<Fault> operator()(const Operand& operand, const Expected& expected) const;
  // Once each operand is right by itself.
  std::optional<Fault> together() const;

 private:
  using Result = std::optional<Fault>;

  // operands.cpp
  Result value(const Operand& operand, const Expected& expected) const;
  Result pair(const Operand& operand, const Expected& expected) const;
  Result literal(const Operand& operand, const Expected& expected) const;
  Result in_register(const Operand& operand, const Expected& expected) const;
  Result special(const Operand& operand, const Expected& expected) const;
  Result symbol(const Operand& operand, const Expected& expected) const;
  Result selector(const Operand& operand, const Expected& expected, uint32_t length) const;
  Result vector(const Operand& operand, const Expected& expected) const;
  Result packed(const Operand& operand, const Expected& expected) const;
  Result elements(const Operand& vector, const Expected& expected) const;
  Result label(const Operand& operand, Label::Kind kind) const;
  Fault mismatch(const Operand& operand, const Expected& expected, std::string help = {}) const;
  Fault wrong_type(const Operand& operand, Type given, const Expected& expected) const;
  Result gate(std::string_view gate, std::string_view feature, const Operand& operand) const;
  std::string found(const Operand& operand) const;
  Type type_of(const Operand& operand) const;
  uint32_t length_of(const Operand& operand) const;

  // addresses.cpp
  Result address(const Operand& operand, const Expected& expected) const;
  Result address_register(const Operand& base, const Expected& expected) const;
  Result address_variable(const Operand& base, const Variable& variable, Space space) const;
  Result parameter_access(const Operand& base) const;
  Result image(const Operand& operand, const Expected& expected) const;
  Result handle(const Operand& operand, TypeSet opaque_types) const;

  const Context& context_;
  const Instruction& instruction_;
};

}  // namespace cuwhy::ptx
