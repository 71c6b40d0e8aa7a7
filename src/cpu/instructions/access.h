// Where one lane's access lands. A bad address is thrown as the Fault that a GPU would report.
#pragma once

#include <cstring>

#include "cpu/engine/decoder.h"

namespace cuwhy::cpu {

// A shared address names another block of the cluster by its rank + 1, from this bit up.
inline constexpr u32 rank_shift = 24;

// The space that `address` really lies in, and the address there.
struct Resolved {
  Space space;
  u64 address;
};

inline Resolved resolve(const Warp& warp, Space space, u64 address) {
  constexpr u64 window = AddressSpace::window_size;
  if (space == Space::generic) {
    const u64 offset = address - warp.grid->memory.shared_window();
    if (offset >= 2 * window) return {Space::global, address};
    return {offset < window ? Space::shared : Space::local, offset % window};
  }
  // A function's parameters are local, a kernel's constant.
  if (space == Space::param) return {address < window ? Space::local : Space::global, address};
  return {space, space == Space::global ? address : address % window};
}

struct Place {
  char* bytes;
  Space space;

  // Local memory keeps each word of a lane beside the same word of the others.
  char* at(u32 offset) const {
    return bytes + (space == Space::local ? offset / 4 * sizeof(Lanes<u32>) + offset % 4 : offset);
  }

  void read(void* to, u32 offset, u32 size) const {
    if (space != Space::local || size <= 4) return void(std::memcpy(to, at(offset), size));
    for (u32 done = 0; done < size; done += 4) std::memcpy(static_cast<char*>(to) + done, at(offset + done), 4);
  }
  void write(u32 offset, const void* from, u32 size) const {
    if (space != Space::local || size <= 4) return void(std::memcpy(at(offset), from, size));
    for (u32 done = 0; done < size; done += 4) std::memcpy(at(offset + done), static_cast<const char*>(from) + done, 4);
  }
  template <class T>
  T get(u32 offset = 0) const {
    T value;
    read(&value, offset, sizeof value);
    return value;
  }
  template <class T>
  void set(T value, u32 offset = 0) const {
    write(offset, &value, sizeof value);
  }
};

Place locate_anywhere(Warp& warp, u32 lane, Space space, u64 address, u32 size, Access access);

// `size` is a power of two, to which the address must be aligned.
inline Place locate(Warp& warp, u32 lane, Space space, u64 address, u32 size, Access access) {
  if ((space == Space::global || space == Space::generic) && (address & (size - 1)) == 0)
    if (char* const bytes = warp.grid->memory.in_page(address, access)) return {bytes, Space::global};
  return locate_anywhere(warp, lane, space, address, size, access);
}

// What an op knows of a memory operand beside its register.
struct MemoryOperand {
  MemoryOperand(const Decoder& d, const Address& address)
      : space(address.space), wide(d.is_wide(address.base)), offset(address.offset) {}

  u64 address(const Warp& warp, Ref base, u32 lane) const {
    return (wide ? warp.at<u64>(base)[lane] : warp.at<u32>(base)[lane]) + offset;
  }
  Place locate(Warp& warp, Ref base, u32 lane, u32 size, Access access) const {
    return cpu::locate(warp, lane, space, address(warp, base, lane), size, access);
  }

  Space space;
  bool wide;
  s64 offset;
};

// Takes the instruction's next state space; `generic` if there is none.
Space take_space(Decoder& d, size_t index = 0);

// Takes the modifiers of order, scope and caching. True if the access may be a poll.
bool take_ordering(Decoder& d);

}  // namespace cuwhy::cpu
