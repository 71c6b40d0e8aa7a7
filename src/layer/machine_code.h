// The few host instructions that a detour needs. Each processor has a file that defines them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace cuwhy::layer {

using Code = std::vector<uint8_t>;

template <class... T>
void append(Code& code, const T&... values) {
  (code.insert(code.end(), reinterpret_cast<const uint8_t*>(&values), reinterpret_cast<const uint8_t*>(&values + 1)),
   ...);
}

// The shortest jump that covers the distance, which is under 2 GiB.
Code near_jump(uintptr_t from, uintptr_t to);

// These change no register that carries an argument.
void append_jump(Code& code, uintptr_t target);
void append_thread_store(Code& code, ptrdiff_t from_thread_pointer, uintptr_t value);

// Appends what does the work of the instruction at `address`, and gives that one's length; 0 if we cannot move it.
size_t append_moved(Code& code, uintptr_t address);

}  // namespace cuwhy::layer
