#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ptx/types.h"

namespace cuwhy::ptx {

struct SpecialRegister {
  // Among which threads, and for how long, the value is the same.
  enum class Varies : uint8_t { by_block, by_thread, over_time };

  std::string_view name;  // "%tid"; in a numbered family, '#' stands for the number
  Type type;
  Varies varies;
  uint16_t version, sm;      // the first that have it
  bool is_vector = false;    // it has .x, .y and .z
  uint8_t count = 0;         // of a numbered family
  uint8_t legacy_width = 0;  // old code may read as few bits as this
};

std::span<const SpecialRegister> special_registers();

// Ignores a selector: "%tid.x" finds %tid.
const SpecialRegister* find_special_register(std::string_view name);

}  // namespace cuwhy::ptx
