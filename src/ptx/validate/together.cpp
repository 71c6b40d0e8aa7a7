// The few rules that tie an instruction's operands to each other, or to how its types compare.
#include <fmt/core.h>

#include <bit>

#include "ptx/validate/operands.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;

bool holds_every_value_of(Type destination, Type source) {
  const bool is_signed = class_of(destination) == TypeClass::signed_integer;
  if (class_of(destination) == class_of(source)) return width_of(destination) >= width_of(source);
  return is_signed && width_of(destination) > width_of(source);
}

bool is_integer(Type type) {
  return class_of(type) == TypeClass::signed_integer || class_of(type) == TypeClass::unsigned_integer;
}

}  // namespace

OperandCheck::Result OperandCheck::together() const {
  const Form& form = *instruction_.form;
  const std::span<const Operand> operands = instruction_.operands;
  const auto fault = [&](std::string_view kind, std::string_view where, std::string message) {
    return Fault{kind, where, std::move(message)};
  };
  const auto mnemonic = [&] { return context_.spelt(form, form.mnemonic); };
  switch (form.opcode) {
    case Opcode::cvt:
      if (form.modifiers[0] == ".pack" || !is_integer(form.types[0]) || !is_integer(form.types[1])) break;
      if (!form.has(".sat") || !holds_every_value_of(form.types[0], form.types[1])) break;
      return Fault{
          "invalid-modifier", mnemonic(),
          fmt::format("`.sat` cannot be used: every {} fits {}", name_of(form.types[1]), name_of(form.types[0])),
          "remove it"};
    case Opcode::cvta:
      if (form.type() == Type::u64 || context_.module->address_size == 32) break;
      return Fault{"operand-width", mnemonic(), "generic addresses have 64 bits", "use `.u64`"};
    case Opcode::cp:
      if (form.modifiers[1] == ".bulk" || form.modifiers[0] != ".async" || operands.size() < 4) break;
      if (operands[3].kind != Kind::integer || (operands.size() == 4 && form.has(".L2::cache_hint"))) break;
      if (operands[3].value >= 0 && operands[3].value <= operands[2].value) break;
      return fault("operand-value", operands[3].name, "the source's size cannot be more than the size of the copy");
    case Opcode::atom:
      // ptxas reads a fourth operand as a cache policy if it can be one, and otherwise passes over it.
      if (form.type() != Type::b64 || operands.size() != 4 || form.has(".cas") || form.has(".L2::cache_hint")) break;
      if (type_of(operands[3]) == Type::f64 || operands[3].kind == Kind::f64) break;
      return Fault{"operand-count", operands[3].name, "a cache policy needs `.L2::cache_hint`",
                   "add it, or remove the operand"};
    case Opcode::createpolicy: {
      if (operands.size() != 2 || (operands[1].kind != Kind::f32 && operands[1].kind != Kind::f64)) break;
      const double fraction = operands[1].kind == Kind::f64
                                  ? std::bit_cast<double>(operands[1].value)
                                  : std::bit_cast<float>(static_cast<uint32_t>(operands[1].value));
      if (!form.has(".fractional") || (fraction > 0 && fraction <= 1)) break;
      return fault("operand-value", operands[1].name, "the fraction must be more than 0, and at most 1");
    }
    case Opcode::mbarrier:
      return operands[0].kind == Kind::sink ? gate("71", "mbarrier.arrive with `_`", operands[0]) : std::nullopt;
    case Opcode::vmad:
      if (operands[1].negated == operands[2].negated || !operands[3].negated) break;
      return fault("operand-kind", operands[3].name, "`vmad` can negate the product or the addend, but not both");
    case Opcode::vadd:
    case Opcode::vsub:
    case Opcode::vabsdiff:
    case Opcode::vmin:
    case Opcode::vmax:
    case Opcode::vshl:
    case Opcode::vshr:
    case Opcode::vset: {
      const bool merges = !operands[0].selector().empty() && length_of(operands[0]) == 1;
      if (!merges || operands.size() == 4) break;
      return fault("operand-count", mnemonic(),
                   "writing a part of the destination needs a fourth operand, for the rest");
    }
    default: break;
  }
  return std::nullopt;
}

}  // namespace cuwhy::ptx
