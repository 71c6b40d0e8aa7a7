// The calling convention leaves x16 and x17 to the code between a call and its function.
#include "layer/machine_code.h"

namespace cuwhy::layer {
namespace {

constexpr uint32_t x16 = 16, x17 = 17;
constexpr uint32_t branch = 0x1400'0000, branch_to_x16 = 0xD61F'0200, load_literal = 0x5800'0000, adrp = 0x9000'0000;

int64_t sign_extended(uint64_t field, int bits) { return static_cast<int64_t>(field << (64 - bits)) >> (64 - bits); }

// ldr, and a branch over the literal.
void append_constant(Code& code, uint32_t target_register, uint64_t value) {
  append(code, load_literal | 2 << 5 | target_register, branch | 3, value);
}

}  // namespace

Code near_jump(uintptr_t from, uintptr_t to) {
  Code code;
  if (const int64_t words = static_cast<int64_t>(to - from) / 4; words == sign_extended(words, 26)) {
    append(code, branch | static_cast<uint32_t>(words & 0x03FF'FFFF));
    return code;
  }
  constexpr uint32_t add_to_x16 = 0x9100'0210;
  const auto pages = static_cast<uint32_t>((to >> 12) - (from >> 12));
  append(code, adrp | (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5 | x16,
         add_to_x16 | static_cast<uint32_t>(to & 0xFFF) << 10, branch_to_x16);
  return code;
}

void append_jump(Code& code, uintptr_t target) { append(code, load_literal | 2 << 5 | x16, branch_to_x16, target); }

void append_thread_store(Code& code, ptrdiff_t from_thread_pointer, uintptr_t value) {
  append_constant(code, x17, from_thread_pointer);
  append(code, 0xD53B'D050U, 0x8B11'0210U);  // mrs x16, tpidr_el0; add x16, x16, x17
  append_constant(code, x17, value);
  append(code, 0xF900'0211U);  // str x17, [x16]
}

size_t append_moved(Code& code, uintptr_t address) {
  const uint32_t word = *reinterpret_cast<const uint32_t*>(address);
  const bool is_other_relative = (word & 0x7C00'0000) == 0x1400'0000 ||  // bl
                                 (word & 0x7C00'0000) == 0x3400'0000 ||  // cbz, tbz
                                 (word & 0xFF00'0000) == 0x5400'0000 ||  // b.cond
                                 (word & 0x3B00'0000) == 0x1800'0000;    // ldr of a literal
  if ((word & 0x1F00'0000) == 0x1000'0000) {                             // adr, adrp
    const int64_t distance = sign_extended((word >> 5 & 0x7FFFF) << 2 | (word >> 29 & 3), 21);
    append_constant(code, word & 31,
                    (word & adrp) == adrp ? (address & ~0xFFFUL) + distance * 4096 : address + distance);
  } else if ((word & 0xFC00'0000) == branch) {
    append_jump(code, address + sign_extended(word, 26) * 4);
  } else if (is_other_relative) {
    return 0;
  } else {
    append(code, word);
  }
  return sizeof word;
}

}  // namespace cuwhy::layer
