#include "ptx/validate/gate.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ptx/diagnostic.h"
#include "ptx/validate/notation.h"
#include "target/drivers.h"

namespace cuwhy::ptx {
namespace {

using Scope = target::Arch::Scope;

struct Target {
  uint32_t sm, portable, exact = 0, family = 0;  // the first version of each
};

// clang-format off
constexpr auto kTargets = std::to_array<Target>({
    {10, 10}, {11, 10}, {12, 12}, {13, 12}, {20, 20}, {21, 20}, {30, 30}, {32, 40}, {35, 31}, {37, 41}, {50, 40},
    {52, 41}, {53, 42}, {60, 50}, {61, 50}, {62, 50}, {70, 51}, {72, 61}, {75, 63}, {80, 70}, {82, 62}, {86, 71},
    {87, 74}, {88, 73}, {89, 78}, {90, 78, 80}, {100, 86, 86, 88}, {101, 86, 86, 88}, {103, 88, 88, 88},
    {110, 90, 90, 90}, {120, 87, 87, 88}, {121, 88, 88, 88},
});
// clang-format on

// The last minor version of each major one, from 1.
constexpr std::array<uint32_t, 9> kLastMinor = {5, 3, 2, 3, 1, 5, 8, 8, 0};

bool is_within(target::Arch arch, std::string_view name) {
  const uint32_t sm = arch.sm == 101 ? 110 : arch.sm;  // renamed in PTX 9.0
  const uint32_t named = number_in(name);
  if (name.ends_with('a')) return arch.scope == Scope::exact && sm == named;
  if (name.ends_with('f')) return arch.scope != Scope::portable && sm / 10 == named / 10 && sm >= named;
  return arch.sm >= named;
}

bool is_within_any(target::Arch arch, std::string_view names) {
  while (!names.empty()) {
    if (is_within(arch, cut(names, '+'))) return true;
  }
  return false;
}

Unmet wrong_target(std::string_view names, std::string_view feature, const Dialect& dialect) {
  std::vector<std::string> targets;
  while (!names.empty()) {
    const std::string_view name = cut(names, '+');
    if (name.ends_with('f')) targets.push_back(fmt::format("sm_{}a", number_in(name)));
    targets.push_back(fmt::format("sm_{}", name));
  }
  const bool is_specific = targets.back().back() > '9';
  return {"needs-target",
          fmt::format("{} needs {}{}, but the module's target is {}", quoted(feature), one_of(targets),
                      is_specific ? "" : " or later", target::sm_name(dialect.arch)),
          fmt::format("needs `.target {}`", targets.front())};
}

}  // namespace

std::optional<Unmet> check_gate(std::string_view gate, std::string_view feature, const Dialect& dialect) {
  if (gate.empty()) return std::nullopt;
  std::string_view targets = cut(gate, '~');
  const uint32_t first = number_in(cut(targets, '/'));
  const bool is_too_old = dialect.version && dialect.version < first;
  if (dialect.arch.sm && !targets.empty() && !is_within_any(dialect.arch, targets)) {
    Unmet unmet = wrong_target(targets, feature, dialect);
    if (is_too_old) unmet.help += fmt::format(" and `.version {}`", target::ptx_version(first));
    return unmet;
  }
  if (is_too_old) {
    return Unmet{"needs-version",
                 fmt::format("{} came with PTX {}, but the module's version is {}", quoted(feature),
                             target::ptx_version(first), target::ptx_version(dialect.version)),
                 fmt::format("needs `.version {}`", target::ptx_version(first))};
  }
  const uint32_t removed = number_in(cut(gate, '/'));
  if (!removed || dialect.version < removed || dialect.arch.sm < number_in(gate)) return std::nullopt;
  return Unmet{"removed-feature",
               fmt::format("{} was removed in PTX {}{}", quoted(feature), target::ptx_version(removed),
                           gate.empty() ? "" : fmt::format(" for sm_{} and later", gate))};
}

bool is_known_version(uint32_t version) {
  return version >= 10 && version <= kNewestVersion && version % 10 <= kLastMinor[version / 10 - 1];
}

uint32_t first_version_of(target::Arch arch) {
  const auto* found = std::ranges::find(kTargets, arch.sm, &Target::sm);
  if (found == kTargets.end()) return 0;
  return arch.scope == Scope::exact ? found->exact : arch.scope == Scope::family ? found->family : found->portable;
}

}  // namespace cuwhy::ptx
