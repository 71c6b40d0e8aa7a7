#include "layer/detour.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#ifndef __x86_64__
#error "the layer's jumps are written for x86-64"
#endif

namespace cuwhy::layer {

constinit thread_local void* detoured_function [[gnu::tls_model("initial-exec")]] = nullptr;

namespace {

constexpr size_t jump_bytes = 5, bytes_a_stub = 80;
constexpr uintptr_t page = 4096;

// The length of one of the instructions with which compilers start a function, if it can run at another address.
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

// A five-byte jump reaches 2 GiB.
void* map_near(uintptr_t low, uintptr_t high, size_t size) {
  constexpr uintptr_t reach = 0x7000'0000, stride = 1 << 20;
  for (uintptr_t distance = stride; distance + (high - low) < reach; distance += stride) {
    for (const uintptr_t place : {low - distance, high + distance + (64 << 20)}) {
      if (place > high + reach || place < stride) continue;
      void* mapped =
          mmap(reinterpret_cast<void*>(place), size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      const auto start = reinterpret_cast<uintptr_t>(mapped);
      if (mapped == MAP_FAILED) return nullptr;
      if (start + reach > high && start < low + reach) return mapped;
      munmap(mapped, size);
    }
  }
  return nullptr;
}

}  // namespace

Detours::Detours(uintptr_t low, uintptr_t high, size_t count)
    : low_(low / page * page), high_((high + jump_bytes + page) / page * page), room_(count * bytes_a_stub) {
  stubs_ = static_cast<uint8_t*>(map_near(low_, high_, room_));
  if (stubs_ && mprotect(reinterpret_cast<void*>(low_), high_ - low_, PROT_READ | PROT_WRITE | PROT_EXEC) == 0)
    next_ = stubs_;
}

Detours::~Detours() {
  if (!is_ready()) return;
  mprotect(stubs_, room_, PROT_READ | PROT_EXEC);
  mprotect(reinterpret_cast<void*>(low_), high_ - low_, PROT_READ | PROT_EXEC);
}

void Detours::put(const void* bytes, size_t size) {
  std::memcpy(next_, bytes, size);
  next_ += size;
}

void Detours::put_jump(const void* target) {
  put("\xFF\x25\0\0\0\0", 6);  // jmp *0(%rip)
  put(static_cast<const void*>(&target), sizeof target);
}

void Detours::jump_from(uintptr_t function, const void* stub) {
  std::array<uint8_t, jump_bytes> jump = {0xE9};
  const auto distance = static_cast<int32_t>(reinterpret_cast<uintptr_t>(stub) - (function + jump_bytes));
  std::memcpy(&jump[1], &distance, sizeof distance);
  std::memcpy(reinterpret_cast<void*>(function), jump.data(), jump.size());
}

void Detours::replace(uintptr_t function, const void* replacement) {
  jump_from(function, next_);
  put_jump(replacement);
}

bool Detours::intercept(uintptr_t function, const void* handler) {
  const auto* code = reinterpret_cast<const uint8_t*>(function);
  size_t moved = 0;
  while (moved < jump_bytes) {
    if (movable_length(code + moved) == 0) return false;
    moved += movable_length(code + moved);
  }
  const void* original = next_;
  put(code, moved);
  put_jump(code + moved);

  const auto slot = static_cast<int32_t>(reinterpret_cast<char*>(&detoured_function) -
                                         static_cast<char*>(__builtin_thread_pointer()));
  jump_from(function, next_);
  put("\x49\xBB", 2);  // movabs $original, %r11
  put(static_cast<const void*>(&original), sizeof original);
  put("\x64\x4C\x89\x1C\x25", 5);  // mov %r11, %fs:slot
  put(&slot, sizeof slot);
  put_jump(handler);
  return true;
}

}  // namespace cuwhy::layer
