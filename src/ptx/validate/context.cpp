#include "ptx/validate/context.h"

#include <algorithm>

namespace cuwhy::ptx {
namespace {

// Parameters are declared first, one after another.
bool is_among(const Operand& operand, std::span<const Operand> list) {
  if (operand.kind != Operand::Kind::local) return false;
  const auto is_local = [](const Operand& item) { return item.kind == Operand::Kind::local; };
  const auto first = std::ranges::find_if(list, is_local);
  return first != list.end() && operand.index >= first->index &&
         operand.index <= std::find_if(list.rbegin(), list.rend(), is_local)->index;
}

}  // namespace

Diagnostic& Context::error(std::string_view kind, std::string_view where, std::string message, std::string help) {
  const bool is_in_text = where.begin() >= text.begin() && where.begin() <= text.end();
  return diagnostics.emplace_back(
      Diagnostic{kind, is_in_text ? static_cast<Position>(where.begin() - text.begin()) : position,
                 is_in_text ? static_cast<uint32_t>(where.size()) : 0, std::move(message), std::move(help)});
}

Diagnostic& Context::warn(std::string_view kind, std::string_view where, std::string message, std::string help) {
  Diagnostic& diagnostic = error(kind, where, std::move(message), std::move(help));
  diagnostic.is_warning = true;
  return diagnostic;
}

bool Context::require(std::string_view gate, std::string_view feature, std::string_view where) {
  std::optional<Unmet> unmet = check_gate(gate, feature, dialect);
  if (unmet) error(unmet->kind, where, std::move(unmet->message), std::move(unmet->help));
  return !unmet;
}

std::string_view Context::spelt(const Form& form, std::string_view part) const {
  constexpr size_t kLongestGuard = 100;
  const std::string_view statement = text.substr(position, form.mnemonic.size() + kLongestGuard);
  const size_t start = statement.find(form.mnemonic);
  if (start == std::string_view::npos) return {};
  return statement.substr(start + (part.begin() - form.mnemonic.begin()), part.size());
}

const Variable* Context::variable_of(const Operand& operand) const {
  if (operand.kind == Operand::Kind::local) return &function->variables[operand.index];
  return operand.kind == Operand::Kind::variable ? &module->variables[operand.index] : nullptr;
}

bool Context::is_parameter(const Operand& operand) const { return is_among(operand, function->parameters); }
bool Context::is_result(const Operand& operand) const { return is_among(operand, function->results); }

}  // namespace cuwhy::ptx
