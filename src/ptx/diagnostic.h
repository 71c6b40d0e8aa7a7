#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "ptx/ir.h"

namespace cuwhy::ptx {

// One mistake in a module's text.
struct Diagnostic {
  std::string_view kind;  // stable; docs/ptx.md lists them
  Position position = 0;
  uint32_t length = 0;
  std::string message;
  std::string help;
  bool is_warning = false;
  uint32_t count = 1;  // of the places that have this same mistake
  SourcePoint source;  // from `.loc`; line 0 for none
};

// The text is past one of our limits, so it was not read to its end. That says nothing of whether it is valid.
inline constexpr std::string_view kLimitKind = "ptx-limit";

// Users' text in backquotes, cut short if it is long.
inline std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 60;
  const size_t shown = std::min({text.size(), text.find_first_of("\r\n"), kLongest});
  return "`" + std::string(text.substr(0, shown)) + (shown < text.size() ? "...`" : "`");
}

}  // namespace cuwhy::ptx
