// The debug sections.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/reader.h"

namespace cuwhy::ptx {
namespace {

// A label's value, which is not known. As a length, it is also the mark of DWARF's 64-bit format.
constexpr uint32_t kUnknownWord = UINT32_MAX;

}  // namespace

void Reader::section() {
  lexer_.advance();
  if (!at(Token::Kind::dotted) || (at_module_statement() && !at(".version")) || at_body_statement())
    expected("a name such as `.debug_info`");
  lexer_.extend_name();
  const std::string_view name = take();
  if (!accept('{')) fail(token().text, "expected `{` after the section's name");
  const char* const start = lexer_.previous_end();
  NameMap<bool> labels;
  const bool is_decoded = name == ".debug_info" && std::ranges::count(module_.sections, name, &Section::name) == 0;
  while (!at('}')) {
    if (at(Token::Kind::end) || (!token().text.starts_with(".b") && at_module_statement())) {
      return report("ptx-syntax", next_line(), "expected `}` to close the section " + quoted(name));
    }
    const Lexer line = lexer_;
    try {
      section_line(labels, is_decoded);
    } catch (const Abandon&) {
      lexer_ = line;
      do lexer_.advance();
      while (!token().starts_line && !at('}') && !at(Token::Kind::end));
    }
  }
  module_.order.push_back({Item::Kind::section, static_cast<uint32_t>(module_.sections.size())});
  module_.sections.push_back({name, {start, take().begin()}});
  for (const auto& label : labels) module_.sections.back().labels.push_back(label.first);
}

void Reader::section_line(NameMap<bool>& labels, bool is_decoded) {
  if (at(Token::Kind::name)) {
    const std::string_view name = take();
    expect(':', "after a label");
    if (!labels.emplace(name, true).second) report("duplicate-name", name, quoted(name) + " is already defined");
    return;
  }
  const uint32_t width = at(".b8") ? 8 : at(".b16") ? 16 : at(".b32") ? 32 : at(".b64") ? 64 : 0;
  if (width == 0) unknown_directive("`.b8`, `.b16`, `.b32` or `.b64`");
  const std::string_view type_text = take();
  const auto keep = [&](uint64_t value) {
    if (is_decoded) debug_info_.append(reinterpret_cast<const char*>(&value), width / 8);
  };
  if (!token().starts_line && (at_name() || at(Token::Kind::dotted))) {
    keep(kUnknownWord);
    return section_label_data(width, type_text);
  }
  do {
    const char* const start = token().text.begin();
    const bool is_negative = accept('-');
    if (token().starts_line && !at(Token::Kind::number)) fail(type_text, "expected a number or a label on this line");
    const uint64_t magnitude = plain_integer("a number");
    keep(is_negative ? -magnitude : magnitude);
    if (width < 32 && magnitude > (is_negative ? 1U << (width - 1) : (1U << width) - 1)) {
      report("invalid-constant", text_since(start), quoted(text_since(start)) + " does not fit " + quoted(type_text));
    }
  } while (accept(','));
}

void Reader::section_label_data(uint32_t width, std::string_view type_text) {
  if (width < 32) fail(token().text, "a label needs `.b32` or `.b64`, but this is " + quoted(type_text));
  if (type_named(token().text) != Type::none) expected("a number or a label");
  if (at(Token::Kind::dotted)) lexer_.extend_name();
  lexer_.advance();
  if (accept('+')) {
    plain_integer("an offset");
  } else if (accept('-') && !accept(Token::Kind::name)) {
    expected("a label to subtract");
  }
}

// ptxas decodes the first .debug_info of a `debug` module. Each unit there starts with the length of its rest.
void Reader::check_debug_units() {
  const auto info = std::ranges::find(module_.sections, ".debug_info", &Section::name);
  const auto codes = std::ranges::find(module_.sections, ".debug_abbrev", &Section::name);
  if (mistakes_ != 0 || debug_info_.empty() || codes == module_.sections.end() ||
      codes->content.find(".b") == std::string_view::npos || std::ranges::count(module_.targets, "debug") == 0)
    return;
  uint64_t end = 0;
  for (uint32_t length = 0; end + sizeof length <= debug_info_.size(); end += sizeof length + length) {
    std::memcpy(&length, &debug_info_[end], sizeof length);
    if (length == kUnknownWord) return;
    if (length == 0) break;
  }
  if (end == debug_info_.size()) return;
  report(
      "invalid-directive", Lexer(info->content).token().text,
      fmt::format("`.debug_info` holds {} bytes, but the lengths of its units add up to {}", debug_info_.size(), end),
      "some of its data is lost or doubled: generate it again, or remove `debug` from `.target`");
}

}  // namespace cuwhy::ptx
