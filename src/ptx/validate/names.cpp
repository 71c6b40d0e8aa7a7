// Names that nothing declares, and what they were probably meant to be.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ptx/scopes.h"
#include "ptx/special_registers.h"
#include "ptx/spelling.h"
#include "ptx/validate/context.h"

namespace cuwhy::ptx {
namespace {

// More uses than this are one missing declaration, not as many slips.
constexpr size_t kMostSlips = 3;
// Looking for what was meant reads every declaration, so it is done for the first mistakes only.
constexpr size_t kMostSuggestions = 100;

std::string_view bare(std::string_view name) { return name.substr(0, name.find('.')); }

std::string suggestion(const Context& context, std::string_view name) {
  const NumberedName parts = split_number(name);
  NearestWord meant(name);
  bool is_hidden = false;
  const auto offer = [&](std::string_view declared) {
    is_hidden |= declared == name;
    meant.offer(declared);
  };
  if (const Function* const function = context.function) {
    for (const Registers& declared : function->registers) {
      if (!declared.numbered) {
        offer(declared.name);
      } else if (declared.name == parts.stem && parts.number >= declared.count && declared.count > 0) {
        return fmt::format("`{0}<{1}>` declares only `{0}0` to `{0}{2}`", declared.name, declared.count,
                           declared.count - 1);
      } else if (parts.number.value_or(0) < declared.count) {
        offer(fmt::format("{}{}", declared.name, parts.number.value_or(0)));
      }
    }
    for (const Variable& variable : function->variables) offer(variable.name);
    for (const Label& label : function->labels) offer(label.name);
  }
  for (const Variable& variable : context.module->variables) offer(variable.name);
  for (const Function& function : context.module->functions) offer(function.name);
  for (const SpecialRegister& special : special_registers()) {
    if (!special.count) offer(special.name);
  }
  return is_hidden ? "its declaration must come first, in this scope or one around it" : meant.help();
}

}  // namespace

void report_undeclared(Context& context, std::span<const Operand* const> uses) {
  std::map<std::string_view, std::vector<const Operand*>> by_name, by_stem;
  for (const Operand* use : uses) by_stem[split_number(bare(use->name)).stem].push_back(use);
  const auto report = [&](const Operand& use, size_t count) {
    const std::string help = context.diagnostics.size() < kMostSuggestions ? suggestion(context, bare(use.name)) : "";
    context.error("undeclared-name", use.name, quoted(bare(use.name)) + " is not declared", help).count = count;
  };
  for (const auto& [stem, group] : by_stem) {
    const auto is_stem = [&, stem = stem](const Registers& declared) { return declared.name == stem; };
    const bool lacks_family = group.size() > 2 * kMostSlips && context.function && stem.starts_with('%') &&
                              std::ranges::none_of(context.function->registers, is_stem);
    for (const Operand* use : group) by_name[lacks_family ? stem : bare(use->name)].push_back(use);
  }
  for (const auto& [name, group] : by_name) {
    if (group.size() > kMostSlips) {
      report(*group.front(), group.size());
    } else {
      for (const Operand* use : group) report(*use, 1);
    }
  }
}

}  // namespace cuwhy::ptx
