#pragma once

#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "ptx/ir.h"

namespace cuwhy::ptx {

// Memory for small plain objects that all die together.
class Arena {
 public:
  template <class T>
  std::span<T> copy(std::span<const T> objects) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) % 8 == 0);
    if (objects.empty()) return {};
    const size_t bytes = objects.size_bytes();
    if (bytes > room_) take_block(bytes);
    T* const place = static_cast<T*>(std::memcpy(next_, objects.data(), bytes));
    next_ += bytes;
    room_ -= bytes;
    return {place, objects.size()};
  }

  template <class T>
  T* copy(const T& object) {
    return copy(std::span<const T>(&object, 1)).data();
  }

  // Keeps the memory: touching fresh pages costs more than parsing does.
  void reuse() { used_blocks_ = room_ = 0; }

 private:
  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    size_t size = 0;
  };

  void take_block(size_t least) {
    if (used_blocks_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_blocks_++];
    if (block.size < least) {
      block.size = std::max<size_t>(least, 32 << 10);
      block.bytes = std::make_unique_for_overwrite<std::byte[]>(block.size);
    }
    next_ = block.bytes.get();
    room_ = block.size;
  }

  std::vector<Block> blocks_;
  size_t used_blocks_ = 0, room_ = 0;
  std::byte* next_ = nullptr;
};

struct Module::Storage {
  Arena declarations, bodies;
  std::deque<Form> forms;
  std::deque<std::string> strings;  // names that are not in the text as one piece
};

}  // namespace cuwhy::ptx
