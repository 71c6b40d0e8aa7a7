#pragma once

#include <memory>
#include <vector>

#include "ptx/validate/context.h"
#include "ptx/validate/mnemonics.h"
#include "ptx/validate/operands.h"

namespace cuwhy::ptx {

// Checks the instructions of one module.
class InstructionCheck {
 public:
  explicit InstructionCheck(Context& context) : context_(context) {}

  void start_function();
  void check(const Instruction& instruction);

 private:
  const Verdict& verdict_on(const Form& form);
  bool is_plainly_right(const Operand& operand, const Expected& expected) const;
  std::optional<Fault> first_fault(const Instruction& instruction, const Signature& signature, size_t& right) const;
  void check_guard(const Operand& guard);
  void check_operands(const Instruction& instruction, const Verdict& verdict);
  void report_count(const Instruction& instruction, const Verdict& verdict);

  Context& context_;
  SyntaxTable table_;
  std::vector<std::unique_ptr<Verdict>> verdicts_;  // by the form's id
  std::vector<Type> scalar_types_;                  // of the function's first registers; `none` for a vector
};

}  // namespace cuwhy::ptx
