// Runs one thread of a kernel's integer code, as a reference for its formulas. Loads give small made-up numbers.
#pragma once

#include <gtest/gtest.h>

#include "plan/access.h"
#include "plan/linear.h"

namespace cuwhy::plan {

class ThreadRun {
 public:
  // `specials` are %tid, %ctaid, %ntid and %nctaid, x to z.
  ThreadRun(const ptx::Function& kernel, std::span<const uint64_t> arguments, const std::array<int64_t, 12>& specials)
      : kernel_(kernel), arguments_(arguments), specials_(specials), registers_(kernel.register_count()) {}

  // Each access's statement and address. A variable's address is 0.
  std::vector<std::pair<StatementIndex, int64_t>> run() {
    std::vector<std::pair<StatementIndex, int64_t>> accesses;
    for (StatementIndex at = 0; at < kernel_.body.size(); at++) {
      const ptx::Instruction* instruction = instruction_in(kernel_.body[at]);
      if (!instruction || (instruction->guard && read(*instruction->guard, ptx::Type::pred) == 0)) continue;
      const ptx::Opcode opcode = instruction->form->opcode;
      if (opcode == ptx::Opcode::ret) break;
      if (opcode == ptx::Opcode::bra) at = place_of(instruction->operands[0].index);
      for (const Access& access : accesses_of(kernel_, *instruction))
        accesses.emplace_back(at, loaded_from_ = read(*access.base, ptx::Type::s64) + access.offset);
      if (writes_first_operand(*instruction)) registers_[instruction->operands[0].index] = result(*instruction);
    }
    return accesses;
  }

 private:
  StatementIndex place_of(uint32_t label) const {
    const auto defines = [&](const ptx::Statement& statement) {
      const auto* defined = std::get_if<ptx::DefineLabel>(&statement.what);
      return defined && defined->index == label;
    };
    return std::ranges::find_if(kernel_.body, defines) - kernel_.body.begin();
  }

  Wide read(const ptx::Operand& operand, ptx::Type type) const {
    Wide value = is_register(operand) ? registers_[operand.index] : operand.value;
    if (operand.kind == ptx::Operand::Kind::special)
      value =
          specials_[(operand.name[1] == 'n' ? 6 : 0) + (operand.name.size() > 7 ? 3 : 0) + operand.name.back() - 'x'];
    const Wide period = Wide{1} << width_of(type);
    value = (operand.inverted ? ~value : value) & (period - 1);
    return class_of(type) == ptx::TypeClass::signed_integer && value >= period / 2 ? value - period : value;
  }

  Wide result(const ptx::Instruction& instruction) const {
    using enum ptx::Opcode;
    const ptx::Form& form = *instruction.form;
    const auto& operands = instruction.operands;
    if (form.opcode == ld && form.space() == ptx::Space::param) {
      const uint64_t argument = arguments_[operands[1].items[0].index];
      return form.type() == ptx::Type::s32 ? Wide{static_cast<int32_t>(argument)} : argument;
    }
    if (form.opcode == ld) return loaded_from_ / 4 % 7;
    const Wide a = read(operands[1], form.types.back()), b = operands.size() > 2 ? read(operands[2], form.type()) : 0;
    switch (form.opcode) {
      case mov:
      case cvt:
      case cvta: return a;
      case add: return a + b;
      case sub: return a - b;
      case neg: return -a;
      case not_: return ~a;
      case mul: return form.has(".hi") ? a * b >> width_of(form.type()) : a * b;
      case mad: return a * b + read(operands[3], ptx::Type::s64);
      case div: return b == 0 ? 0 : a / b;
      case rem: return b == 0 ? 0 : a % b;
      case shl: return a << b;
      case shr: return a >> b;
      case min: return std::min(a, b);
      case max: return std::max(a, b);
      case and_: return a & b;
      case or_: return a | b;
      case xor_: return a ^ b;
      case selp: return read(operands[3], ptx::Type::pred) != 0 ? a : b;
      case setp:
        return a < b    ? form.has(".lt") || form.has(".le") || form.has(".ne")
               : a == b ? form.has(".eq") || form.has(".le") || form.has(".ge")
                        : form.has(".gt") || form.has(".ge") || form.has(".ne");
      default: ADD_FAILURE() << "the reference lacks " << form.mnemonic; return 0;
    }
  }

  const ptx::Function& kernel_;
  std::span<const uint64_t> arguments_;
  std::array<int64_t, 12> specials_;
  std::vector<int64_t> registers_;
  int64_t loaded_from_ = 0;
};

}  // namespace cuwhy::plan
