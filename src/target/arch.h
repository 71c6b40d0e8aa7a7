// What code was built for, and which GPUs can run it.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "target/gpus.h"

namespace cuwhy::target {

struct Arch {
  // Ordered by how closely the code is fitted to one GPU.
  enum class Scope { portable, family /* sm_100f */, exact /* sm_90a */ };
  uint32_t sm = 0;
  Scope scope = Scope::portable;
  auto operator<=>(const Arch&) const = default;
};

// Takes "sm_90a" and "compute_80".
std::optional<Arch> parse_arch(std::string_view name);

std::string sm_name(Arch arch);
std::string compute_name(Arch arch);

// Whether machine code for `arch` loads on `gpu`. `cuda` is the driver's release (13020 for 13.2), or 0 if unknown.
bool runs_natively(Arch arch, const Gpu& gpu, uint32_t cuda = 0);

// Whether the driver can compile PTX written for `arch` for `gpu`.
bool compiles_for(Arch arch, const Gpu& gpu);

}  // namespace cuwhy::target
