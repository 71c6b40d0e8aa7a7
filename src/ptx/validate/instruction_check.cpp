#include "ptx/validate/instruction_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ptx/special_registers.h"
#include "ptx/validate/notation.h"

namespace cuwhy::ptx {

void InstructionCheck::start_function() {
  // A declaration can name billions of registers in a few bytes.
  const size_t limit = 16 * context_.function->body.size() + 1024;
  scalar_types_.clear();
  for (const Registers& declared : context_.function->registers) {
    scalar_types_.resize(std::min<size_t>(declared.first + declared.count, limit),
                         declared.vector == 1 ? declared.type : Type::none);
  }
}

const Verdict& InstructionCheck::verdict_on(const Form& form) {
  if (form.id >= verdicts_.size()) verdicts_.resize(form.id + 1);
  std::unique_ptr<Verdict>& verdict = verdicts_[form.id];
  if (!verdict) verdict = std::make_unique<Verdict>(judge(form, table_, context_.dialect));
  return *verdict;
}

// Most operands are a bare register of a fitting type.
inline bool InstructionCheck::is_plainly_right(const Operand& operand, const Expected& expected) const {
  return operand.kind == Operand::Kind::reg && expected.shape == Expected::Shape::value && !operand.inverted &&
         !operand.negated && !operand.has_offset && operand.index < scalar_types_.size() &&
         (expected.registers & set_of(scalar_types_[operand.index])) && !expected.marks.ends_with('!') &&
         !operand.has_selector;
}

std::optional<Fault> InstructionCheck::first_fault(const Instruction& instruction, const Signature& signature,
                                                   size_t& right) const {
  const OperandCheck check_operand(context_, instruction);
  for (right = 0; right < instruction.operands.size(); ++right) {
    const Operand& operand = instruction.operands[right];
    if (is_plainly_right(operand, signature.operands[right])) continue;
    if (std::optional<Fault> fault = check_operand(operand, signature.operands[right])) return fault;
  }
  return check_operand.together();
}

void InstructionCheck::check_guard(const Operand& guard) {
  if (guard.kind == Operand::Kind::unresolved) return;
  const Variable* const variable = context_.variable_of(guard);
  const Type type = guard.kind == Operand::Kind::reg ? context_.function->declaration_of(guard.index).type
                    : variable                       ? variable->type
                                                     : Type::none;
  const bool is_special = guard.kind == Operand::Kind::special && find_special_register(guard.name)->type == Type::pred;
  if (type == Type::pred || is_special) return;
  context_.error("operand-type", guard.name, "a guard must be a .pred register, but " + quoted(guard.name) + " is not",
                 "compare it with `setp` first");
}

void InstructionCheck::report_count(const Instruction& instruction, const Verdict& verdict) {
  std::set<size_t> counts;
  for (const Signature& signature : verdict.signatures) counts.insert(signature.operands.size());
  std::vector<std::string> words;
  words.reserve(counts.size());
  for (const size_t count : counts) words.push_back(std::to_string(count));
  const Form& form = *instruction.form;
  const size_t most = *counts.rbegin(), given = instruction.operands.size();
  context_.error("operand-count", given > most ? instruction.operands[most].name : context_.spelt(form, form.mnemonic),
                 fmt::format("{} takes {} operand{}, but has {}", quoted(form.mnemonic), one_of(words),
                             most == 1 ? "" : "s", given));
}

void InstructionCheck::check_operands(const Instruction& instruction, const Verdict& verdict) {
  const Unmet* unmet = nullptr;
  std::optional<Fault> nearest;
  size_t most_right = 0;
  for (const Signature& signature : verdict.signatures) {
    if (signature.operands.size() != instruction.operands.size()) continue;
    size_t right = 0;
    std::optional<Fault> fault = first_fault(instruction, signature, right);
    if (!fault && !signature.unmet) return;
    if (!fault) {
      unmet = &*signature.unmet;
    } else if (!nearest || right > most_right) {
      nearest = std::move(fault);
      most_right = right;
    }
  }
  if (unmet) {
    context_.error(unmet->kind, context_.spelt(*instruction.form, instruction.form->mnemonic), unmet->message,
                   unmet->help);
  } else if (nearest) {
    context_.error(nearest->kind, nearest->where, std::move(nearest->message), std::move(nearest->help));
  } else {
    report_count(instruction, verdict);
  }
}

void InstructionCheck::check(const Instruction& instruction) {
  if (instruction.guard) check_guard(*instruction.guard);
  const Form& form = *instruction.form;
  const Verdict& verdict = verdict_on(form);
  if (verdict.mistake) {
    context_.error(verdict.mistake->kind, context_.spelt(form, verdict.culprit), verdict.mistake->message,
                   verdict.mistake->help);
  } else if (form.opcode == Opcode::call) {
    check_call(context_, instruction);
  } else {
    check_operands(instruction, verdict);
  }
}

}  // namespace cuwhy::ptx
