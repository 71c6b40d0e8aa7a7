#include "target/arch.h"

#include <fmt/format.h>

#include <charconv>

namespace cuwhy::target {
namespace {

constexpr std::string_view kSuffixes[] = {"", "f", "a"};
constexpr uint32_t kOrinTakesDesktopCodeFrom = 13020;

// Thor was sm_101 until CUDA 13.0 renamed it.
uint32_t current_number(uint32_t sm) { return sm == 101 ? 110 : sm; }

bool same_family_and_not_newer(uint32_t sm, const Gpu& gpu) { return sm / 10 == gpu.sm / 10 && sm <= gpu.sm; }

}  // namespace

std::optional<Arch> parse_arch(std::string_view name) {
  if (!name.starts_with("sm_") && !name.starts_with("compute_")) return std::nullopt;
  name.remove_prefix(name.find('_') + 1);
  uint32_t sm = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), sm);
  if (error != std::errc()) return std::nullopt;
  for (const Arch::Scope scope : {Arch::Scope::portable, Arch::Scope::family, Arch::Scope::exact}) {
    if (std::string_view(end, name.end()) == kSuffixes[static_cast<int>(scope)]) return Arch{sm, scope};
  }
  return std::nullopt;
}

std::string sm_name(Arch arch) { return fmt::format("sm_{}{}", arch.sm, kSuffixes[static_cast<int>(arch.scope)]); }

std::string compute_name(Arch arch) { return "compute" + sm_name(arch).substr(2); }

bool runs_natively(Arch arch, const Gpu& gpu, uint32_t cuda) {
  const uint32_t sm = current_number(arch.sm);
  if (sm == gpu.sm) return true;
  if (arch.scope == Arch::Scope::exact || !same_family_and_not_newer(sm, gpu)) return false;
  // NVIDIA promises no binary compatibility between a Tegra and any other GPU.
  if (gpu.tegra) return gpu.sm == 87 && cuda >= kOrinTakesDesktopCodeFrom;
  return !gpu_with_capability(sm).tegra;
}

bool compiles_for(Arch arch, const Gpu& gpu) {
  if (arch.scope == Arch::Scope::portable) return arch.sm <= gpu.sm;
  const uint32_t sm = current_number(arch.sm);
  return arch.scope == Arch::Scope::exact ? sm == gpu.sm : same_family_and_not_newer(sm, gpu);
}

}  // namespace cuwhy::target
