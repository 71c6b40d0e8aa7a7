#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/diagnostic.h"
#include "ptx/ir.h"
#include "ptx/validate/gate.h"

namespace cuwhy::ptx {

// What every check needs to know, and where it puts what it finds.
struct Context {
  std::string_view text;
  const Module* module = nullptr;
  const Function* function = nullptr;  // the one being checked
  Position position = 0;               // of the statement being checked
  Dialect dialect;
  bool is_compiler_output = false;  // made by LLVM, whose habits would be slips in a person's code
  std::vector<Diagnostic> diagnostics;

  // `where` is a part of the text; any other string stands for the statement.
  Diagnostic& error(std::string_view kind, std::string_view where, std::string message, std::string help = {});
  Diagnostic& warn(std::string_view kind, std::string_view where, std::string message, std::string help = {});
  // False, with an error, if this module cannot use the feature.
  bool require(std::string_view gate, std::string_view feature, std::string_view where);

  // Where the statement being checked spells a part of its form's mnemonic.
  std::string_view spelt(const Form& form, std::string_view part) const;
  // Null unless the operand names one.
  const Variable* variable_of(const Operand& operand) const;
  bool is_parameter(const Operand& operand) const;
  bool is_result(const Operand& operand) const;
};

// declarations.cpp
void check_header(Context& context);
void check_variable(Context& context, const Variable& variable, const Variable* earlier);
void check_registers(Context& context, const Registers& registers);
void check_storage(Context& context, const Variable& variable);

// Of the static shared memory that the current kernel names. `at_module_scope` is all that there is of it there.
void check_shared_bytes(Context& context, uint64_t at_module_scope);

// functions.cpp
void check_signature(Context& context, const Function& function, const Function* earlier);
void check_label(Context& context, const Label& label);
void check_call(Context& context, const Instruction& call);
void check_alias(Context& context, const Directive& alias);

// names.cpp
void report_undeclared(Context& context, std::span<const Operand* const> uses);

}  // namespace cuwhy::ptx
