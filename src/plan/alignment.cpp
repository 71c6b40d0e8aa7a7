#include "plan/alignment.h"

#include <algorithm>
#include <bit>

namespace cuwhy::plan {

using ptx::Opcode;
using ptx::Operand;

namespace {

constexpr uint8_t most_zeros = 7;

uint8_t capped(int64_t zeros) { return static_cast<uint8_t>(std::clamp<int64_t>(zeros, 0, most_zeros)); }
uint8_t zeros_in(uint64_t value) { return capped(std::countr_zero(value)); }

}  // namespace

Alignments::Alignments(const ptx::Module& module, const ptx::Function& function, Origins& origins)
    : module_(module),
      function_(function),
      argument_of_(function.register_count()),
      zeros_(argument_of_.size(), {most_zeros, most_zeros}) {
  for (const Derivation& derivation : origins.derivations()) {
    const Source source = origins.source_of(Operand{.kind = Operand::Kind::reg, .index = derivation.target});
    const Origin* origin = origins.fixed_origin(source);
    if (function.is_kernel && origin && origin->kind == Origin::Kind::parameter)
      argument_of_[derivation.target] = source;
  }
  for (const Operand& parameter : function.parameters)
    if (is_register(parameter)) zeros_[parameter.index] = {};

  // Starts from the best case and gives ground, so that a pointer which steps in a loop keeps its alignment.
  for (bool changed = true; changed;) {
    changed = false;
    for_each_instruction(function, [&](StatementIndex, const ptx::Instruction& instruction) {
      for (const Register target : registers_written(instruction)) {
        const Zeros result = zeros_of_result(instruction, argument_of_[target]), before = zeros_[target];
        zeros_[target] = {std::min(before.always, result.always),
                          std::min(before.given_argument, result.given_argument)};
        changed |= zeros_[target] != before;
      }
    });
  }
}

Alignments::Zeros Alignments::zeros_of(const Operand& operand) const {
  if (is_register(operand)) return operand.value == 0 ? zeros_[operand.index] : Zeros{};
  uint8_t zeros = 0;
  if (is_integer(operand)) zeros = zeros_in(operand.value);
  if (const ptx::Variable* variable = variable_named(module_, function_, operand); variable && operand.items.empty())
    zeros = zeros_in(variable->effective_alignment() | operand.value);
  return {zeros, zeros};
}

Alignments::Zeros Alignments::zeros_of_result(const ptx::Instruction& instruction, Source source) const {
  const ptx::Form& form = *instruction.form;
  if (form.opcode == Opcode::ld) return {0, source ? most_zeros : uint8_t{0}};
  const bool integers = std::ranges::all_of(form.types, [](ptx::Type type) { return address_bits(type) != 0; });
  if (!integers || !is_register(instruction.operands[0]) || form.has(".hi") || form.has(".sat")) return {};

  const auto evaluate = [&](bool given_argument) -> uint8_t {
    const auto in = [&](size_t position) {
      const Operand& operand = instruction.operands[position];
      const bool from_argument =
          given_argument && source && is_register(operand) && argument_of_[operand.index] == source;
      return from_argument ? zeros_of(operand).given_argument : zeros_of(operand).always;
    };
    switch (form.opcode) {
      case Opcode::mov:
      case Opcode::cvt:
      case Opcode::cvta:
      case Opcode::neg: return in(1);
      case Opcode::add:
      case Opcode::sub:
      case Opcode::or_:
      case Opcode::xor_:
      case Opcode::min:
      case Opcode::max:
      case Opcode::selp: return std::min(in(1), in(2));
      case Opcode::and_: return std::max(in(1), in(2));
      case Opcode::mul: return capped(in(1) + in(2));
      case Opcode::mad: return std::min(capped(in(1) + in(2)), in(3));
      case Opcode::shl:
        return capped(in(1) + (is_integer(instruction.operands[2]) ? instruction.operands[2].value : 0));
      default: return 0;
    }
  };
  return {evaluate(false), evaluate(true)};
}

Alignments::Proof Alignments::of(const Access& access) const {
  if (access.offset % access.alignment != 0) return Proof::none;
  const Zeros zeros = access.base ? zeros_of(*access.base) : Zeros{most_zeros, most_zeros};
  if (zeros.always >= zeros_in(access.alignment)) return Proof::always;
  const bool from_argument = is_register(*access.base) && argument_of_[access.base->index];
  return from_argument && zeros.given_argument >= zeros_in(access.alignment) ? Proof::if_argument_is : Proof::none;
}

}  // namespace cuwhy::plan
