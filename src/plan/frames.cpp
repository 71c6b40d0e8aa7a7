// A variable in a frame has the DWARF location `DW_OP_addr frame, DW_OP_plus_uconst offset`, and nvcc writes its name
// next. Only there does .debug_info name a frame, so the bytes that follow the name are all that we need to read.
#include "plan/frames.h"

#include <cctype>
#include <charconv>
#include <optional>

namespace cuwhy::plan {
namespace {

constexpr uint8_t plus_uconst = 0x23;

// Takes the next value of a run of `.b8 1, 2` lines.
std::optional<uint8_t> take_byte(std::string_view& text) {
  const auto skip_separators = [&] { text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n,"), text.size())); };
  skip_separators();
  if (text.starts_with(".b8")) text.remove_prefix(3);
  skip_separators();
  uint8_t byte = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), byte);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return byte;
}

void read_variable(std::string_view text, FrameLayout& layout) {
  if (take_byte(text) != plus_uconst) return;
  uint64_t offset = 0;
  for (uint32_t shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = take_byte(text).value_or(0);
    offset |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) break;
  }
  std::string name;
  for (uint8_t byte = take_byte(text).value_or(0); std::isalnum(byte) || byte == '_';
       byte = take_byte(text).value_or(0))
    name += static_cast<char>(byte);
  layout.emplace(offset, name);
}

}  // namespace

FrameLayouts frame_layouts(const ptx::Module& module) {
  constexpr std::string_view prefix = "__local_depot";
  FrameLayouts layouts;
  for (const ptx::Section& section : module.sections) {
    if (section.name != ".debug_info") continue;
    const std::string_view text = section.content;
    for (size_t at = text.find(prefix); at != std::string_view::npos; at = text.find(prefix, at + 1)) {
      const size_t end = std::min(text.find_first_of(" \t\r\n", at), text.size());
      read_variable(text.substr(end), layouts[text.substr(at, end - at)]);
    }
  }
  return layouts;
}

}  // namespace cuwhy::plan
