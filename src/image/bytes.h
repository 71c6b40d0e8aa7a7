// Reads from untrusted bytes. None of these leaves its bounds, whatever the offsets are.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace cuwhy::image {

inline std::optional<std::string_view> slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.substr(offset, size);
}

template <class T>
std::optional<T> read(std::string_view bytes, uint64_t offset = 0) {
  const auto part = slice(bytes, offset, sizeof(T));
  if (!part) return std::nullopt;
  T value;
  std::memcpy(&value, part->data(), part->size());
  return value;
}

// The text from `offset` to the next NUL, or to the end.
inline std::string_view string_at(std::string_view bytes, uint64_t offset = 0) {
  if (offset >= bytes.size()) return {};
  return bytes.substr(offset, strnlen(bytes.data() + offset, bytes.size() - offset));
}

}  // namespace cuwhy::image
