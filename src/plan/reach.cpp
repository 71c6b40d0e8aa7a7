#include "plan/reach.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/code.h"
#include "support/text.h"

namespace cuwhy::plan {
namespace {

using ptx::Operand;

// Calls `visit(operand, is_called)` for each operand of a function, however deeply nested.
template <class Visit>
void for_each_mention(const ptx::Function& function, const Visit& visit) {
  const auto mention = [&](const Operand& operand) { visit(operand, false); };
  for_each_instruction(function, [&](StatementIndex, const ptx::Instruction& instruction) {
    const Operand* target = instruction.form->opcode == ptx::Opcode::call ? parts_of_call(instruction).target : nullptr;
    for (const Operand& operand : instruction.operands)
      &operand == target ? visit(operand, true) : for_each_part(operand, mention);
  });
  for (const ptx::Label& label : function.labels)
    for (const Operand& target : label.targets) mention(target);
  for (const ptx::Variable& variable : function.variables)
    if (variable.initializer) for_each_part(*variable.initializer, mention);
}

bool driver_provides(const ptx::Function& function) {
  return is_malloc(function) || function.name == "free" || function.name == "vprintf" ||
         function.name == "__assertfail";
}

bool is_device_function(const ptx::Module& module, const Operand& operand) {
  return operand.kind == Operand::Kind::function && !module.functions[operand.index].is_kernel;
}

bool holds_function_address(const ptx::Module& module, const ptx::Variable& variable) {
  bool holds = false;
  if (variable.initializer)
    for_each_part(*variable.initializer, [&](const Operand& part) { holds |= is_device_function(module, part); });
  return holds;
}

class Walk {
 public:
  explicit Walk(const ptx::Module& module) : module_(module) {}

  Result<Reach> from(std::span<const uint32_t> kernels) {
    reach_.functions.insert(kernels.begin(), kernels.end());
    pending_.assign(kernels.begin(), kernels.end());
    follow_calls();
    // The host can read a function's address from a variable that no kernel names, and pass it in.
    for (uint32_t index = 0; index < module_.variables.size() && reach_.uses_function_addresses(); index++)
      if (holds_function_address(module_, module_.variables[index]))
        note({.kind = Operand::Kind::variable, .index = index}, false);
    follow_calls();
    if (!obstacle_.empty()) return failure(obstacle_);
    return std::move(reach_);
  }

 private:
  void follow_calls() {
    while (!pending_.empty() && obstacle_.empty()) {
      const ptx::Function& function = module_.functions[pending_.back()];
      pending_.pop_back();
      if (!function.has_body && !driver_provides(function))
        obstacle_ = fmt::format("it calls `{}`, which has no PTX", demangled(std::string(function.name)));
      for_each_mention(function, [&](const Operand& operand, bool is_called) { note(operand, is_called); });
    }
  }

  void note(const Operand& operand, bool is_called) {
    reach_.calls_through_pointers |= is_called && is_register(operand);
    if (operand.kind == Operand::Kind::unresolved)
      obstacle_ = fmt::format("its PTX does not declare `{}`", operand.name);
    if (operand.kind == Operand::Kind::function) {
      if (module_.functions[operand.index].is_kernel) obstacle_ = "it launches kernels from the device";
      if (!is_called) reach_.address_taken.insert(operand.index);
      if (reach_.functions.insert(operand.index).second) pending_.push_back(operand.index);
    }
    if (operand.kind == Operand::Kind::variable && reach_.variables.insert(operand.index).second) {
      const ptx::Variable& variable = module_.variables[operand.index];
      if (variable.type >= ptx::Type::texref || variable.space == ptx::Space::tex)
        obstacle_ = fmt::format("it uses the texture or surface reference `{}`", variable.name);
      if (variable.initializer) for_each_part(*variable.initializer, [&](const Operand& part) { note(part, false); });
    }
  }

  const ptx::Module& module_;
  Reach reach_;
  std::vector<uint32_t> pending_;
  std::string obstacle_;
};

}  // namespace

Result<Reach> reach_of(const ptx::Module& module, std::span<const uint32_t> kernels) {
  return Walk(module).from(kernels);
}

bool uses_function_addresses(const ptx::Module& module) {
  bool uses = std::ranges::any_of(
      module.variables, [&](const ptx::Variable& variable) { return holds_function_address(module, variable); });
  for (const ptx::Function& function : module.functions)
    for_each_mention(function, [&](const Operand& operand, bool is_called) {
      uses |= is_called ? is_register(operand) : is_device_function(module, operand);
    });
  return uses;
}

}  // namespace cuwhy::plan
