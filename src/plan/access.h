// The bytes that an instruction touches.
#pragma once

#include "facts/facts.h"
#include "plan/code.h"

namespace cuwhy::plan {

struct Access {
  const ptx::Operand* base = nullptr;  // a register or a variable; null for an absolute address
  int64_t offset = 0;
  ptx::Space space = ptx::Space::generic;
  facts::Direction direction = facts::Direction::read;
  uint32_t width = 0, alignment = 1;

  // cp.async may read less than it writes: a byte count, or a predicate that says to read nothing.
  const ptx::Operand* actual_width = nullptr;
  const ptx::Operand* skip_if = nullptr;

  // A matrix tile: `rows` runs of `width` bytes, `stride` elements of `element_bits` apart.
  uint32_t rows = 1, element_bits = 0;
  const ptx::Operand* stride = nullptr;

  // For an instruction that the warp executes as one: how many lanes give an address. 0 for any other.
  uint32_t warp_lanes = 0;
};

// Parameters are left out: their offsets are constants that the compiler has checked.
std::vector<Access> accesses_of(const ptx::Function& function, const ptx::Instruction& instruction);

// Whether the instruction goes through an address in a way that `accesses_of` does not describe.
bool has_untested_access(const ptx::Function& function, const ptx::Instruction& instruction);

}  // namespace cuwhy::plan
