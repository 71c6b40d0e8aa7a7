#include <cstring>

#include "layer/machine_code.h"

namespace cuwhy::layer {
namespace {

// Only the instructions with which compilers start a function are known.
size_t movable_length(const uint8_t* code) {
  const bool is_wide = (code[0] & 0xF8) == 0x48;
  if (code[0] == 0x90 || (code[0] >= 0x50 && code[0] <= 0x5F)) return 1;         // nop, push, pop
  if (code[0] == 0x41 && code[1] >= 0x50 && code[1] <= 0x57) return 2;           // push r8 to r15
  if (std::memcmp(code, "\xF3\x0F\x1E\xFA", 4) == 0) return 4;                   // endbr64
  if (code[0] == 0x89 && code[1] >= 0xC0) return 2;                              // mov between registers
  if ((code[0] & 0xF0) == 0x40 && code[1] == 0x89 && code[2] >= 0xC0) return 3;  // the same, with a prefix
  if (is_wide && (code[1] == 0x83 || code[1] == 0x81) && code[2] == 0xEC) return code[1] == 0x83 ? 4 : 7;  // sub rsp
  return 0;
}

}  // namespace

Code near_jump(uintptr_t from, uintptr_t to) {
  Code code = {0xE9};
  append(code, static_cast<int32_t>(to - (from + 5)));
  return code;
}

void append_jump(Code& code, uintptr_t target) {
  code.insert(code.end(), {0xFF, 0x25, 0, 0, 0, 0});  // jmp *0(%rip)
  append(code, target);
}

void append_thread_store(Code& code, ptrdiff_t from_thread_pointer, uintptr_t value) {
  code.insert(code.end(), {0x49, 0xBB});  // movabs $value, %r11
  append(code, value);
  code.insert(code.end(), {0x64, 0x4C, 0x89, 0x1C, 0x25});  // mov %r11, %fs:offset
  append(code, static_cast<int32_t>(from_thread_pointer));
}

size_t append_moved(Code& code, uintptr_t address) {
  const auto* start = reinterpret_cast<const uint8_t*>(address);
  const size_t length = movable_length(start);
  code.insert(code.end(), start, start + length);
  return length;
}

}  // namespace cuwhy::layer
