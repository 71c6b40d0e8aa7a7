#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "target/arch.h"

namespace cuwhy::ptx {

// What a module's `.version` and `.target` say. Zero stands for one that could not be read, and passes every gate.
struct Dialect {
  uint32_t version = 0;
  target::Arch arch;
  bool independent_textures = false;
};

struct Unmet {
  std::string_view kind;
  std::string message, help;
};

// Why `feature` cannot be used, if it cannot. `gate` is in the notation of instructions.def.
std::optional<Unmet> check_gate(std::string_view gate, std::string_view feature, const Dialect& dialect);

inline constexpr uint32_t kNewestVersion = 90;
bool is_known_version(uint32_t version);

// The first version that has this target; 0 if none has.
uint32_t first_version_of(target::Arch arch);

}  // namespace cuwhy::ptx
