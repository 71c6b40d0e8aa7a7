// Small tools for reading the table's notation and for wording messages.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy::ptx {

// Removes from `text`, and gives, all before the first separator.
inline std::string_view cut(std::string_view& text, char separator) {
  size_t length = 0;
  while (length < text.size() && text[length] != separator) ++length;
  const std::string_view first = text.substr(0, length);
  text.remove_prefix(length + (length < text.size()));
  return first;
}

// The number that `text` starts with, or 0.
inline int64_t number_in(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// "a", "a or b", "a, b or c"
inline std::string one_of(const std::vector<std::string>& words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) text += (i == 0 ? "" : i + 1 == words.size() ? " or " : ", ") + words[i];
  return text;
}

}  // namespace cuwhy::ptx
