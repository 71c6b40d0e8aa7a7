// The header, and the statements at module scope.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/reader.h"

namespace cuwhy::ptx {
namespace {

constexpr size_t kLargestText = size_t{1} << 31;

bool is_version(std::string_view text) {
  const size_t dot = text.find('.');
  return dot != std::string_view::npos && dot > 0 && dot + 1 < text.size() && text.size() < 8 &&
         std::ranges::count_if(text, is_digit) + 1 == std::ssize(text);
}

}  // namespace

Reader::Reader(std::string_view text, Listener& listener, bool keeps_bodies)
    : text_(text), listener_(listener), keeps_bodies_(keeps_bodies), lexer_(text) {
  module_.storage = std::make_shared<Module::Storage>();
  arena_ = &module_.storage->declarations;
  // Only what is used gets pages; growing by steps would touch twice as many.
  statements_.reserve(std::min<size_t>(text.size() / 16, 1 << 20));
}

Module Reader::read() {
  try {
    if (text_.size() > kLargestText) refuse("the text is larger than 2 GiB");
    header();
    while (!at(Token::Kind::end)) {
      const Lexer start = lexer_;
      try {
        module_statement();
      } catch (const Abandon&) {
        lexer_ = start;
        operands_.clear();
        skip_module_statement();
      }
    }
    check_debug_units();
    listener_.end();
  } catch (const Stop&) {
    function_ = nullptr;
  }
  return std::move(module_);
}

void Reader::header() {
  const uint32_t mistakes_before = mistakes_;
  for (const std::string_view word : {".version", ".target", ".address_size"}) {
    while (line_marker()) continue;
    if (!at(word) && word != ".address_size" && mistakes_ == mistakes_before) {
      report("ptx-syntax", token().text,
             fmt::format("expected `{}`, but found {}", word,
                         at(Token::Kind::end) ? "the end of the file" : quoted(token().text)),
             "a module starts with `.version`, then `.target`, such as `.version 8.0` and `.target sm_80`");
    }
    // Past one mistake, the header's lines are taken in any order and misspelt ones are passed over.
    const bool is_astray = mistakes_ != mistakes_before;
    if (is_astray && !at_module_statement() && !at_declaration() && !at(".pragma")) lexer_.skip_line();
    while (at(word) || (is_astray && (at(".version") || at(".target") || at(".address_size")))) {
      try {
        header_directive();
      } catch (const Abandon&) {
        if (!token().starts_line) lexer_.skip_line();
      }
      if (word != ".target") break;
    }
  }
  listener_.header(module_);
}

void Reader::header_directive() {
  const std::string_view word = take();
  if (word == ".version") {
    if (!is_version(token().text) || token().starts_line) expected("a version such as `8.0`");
    module_.version_position = here();
    const std::string_view version = take();
    const uint32_t minor = *split_number(version).number;
    const uint32_t major = *split_number(version.substr(0, version.find('.'))).number;
    module_.version = minor > 9 ? UINT32_MAX : major * 10 + minor;
  } else if (word == ".target") {
    do {
      if (!at(Token::Kind::name)) expected("a target such as `sm_80`");
      module_.targets.push_back(take());
    } while (accept(','));
  } else {
    const Position position = here();
    module_.address_size = plain_uint32("32 or 64");
    module_.address_size_position = position;
  }
  if (!token().starts_line && !at(Token::Kind::dotted) && !at(Token::Kind::end)) {
    expected(fmt::format("the line to end after `{}` and its value", word), at(';') ? "remove the `;`" : "");
  }
}

// What the C preprocessor leaves behind: `#line 4 "a.ptx"` or `# 4 "a.ptx"`.
bool Reader::line_marker() {
  if (!at('#') || (peek().text != "line" && peek().kind != Token::Kind::number)) return false;
  lexer_.skip_line();
  return true;
}

void Reader::module_statement() {
  if (line_marker() || (skip_lone_type() && accept(';'))) return;
  if (at(".file")) return source_file();
  if (at(".section")) return section();
  if (at('@') && peek().symbol == '@') fail(token().text, "ptxas no longer reads `@@DWARF`", "use `.section`");
  if (at(".pragma") || at(".alias")) {
    module_.directives.push_back(directive());
    module_.order.push_back({Item::Kind::directive, static_cast<uint32_t>(module_.directives.size() - 1)});
    return;
  }
  if (at(".version") || at(".target") || at(".address_size")) {
    report("ptx-syntax", token().text, quoted(token().text) + " may stand only once, at the start of the module",
           "the order is `.version`, `.target`, `.address_size`, then all else");
    return lexer_.skip_line();
  }
  const Linkage written = linkage();
  if (at(".entry") || at(".func")) return function(written);
  if (!at_declaration()) unknown_directive("a declaration such as `.entry`, `.func` or `.global`");
  declarations(written);
}

Directive Reader::directive() {
  const std::string_view name = take();
  const bool is_pragma = name == ".pragma", takes_names = name == ".alias" || name == ".target";
  const size_t first = operands_.size();
  if (is_pragma || takes_names || at(Token::Kind::number) || at("WARP_SZ")) {
    do {
      const std::string_view text = token().text;
      if (is_pragma && !at(Token::Kind::string)) expected("a string in quotes");
      if (takes_names && !at(Token::Kind::name)) expected("a name");
      if (name == ".alias") {
        operands_.push_back(resolve(take()));
        if (operands_.back().kind == Operand::Kind::unresolved) operands_.back().index = is_doubted(text);
      } else if (is_pragma || takes_names) {
        operands_.push_back({.kind = Operand::Kind::unresolved, .name = take()});
      } else {
        const auto value = static_cast<int64_t>(plain_integer("a number"));
        operands_.push_back({.kind = Operand::Kind::integer, .value = value, .name = text});
      }
    } while (accept(','));
  }
  if (is_pragma || name == ".alias") end_statement();
  const auto arguments = arena_->copy(std::span<const Operand>(operands_).subspan(first));
  operands_.resize(first);
  return {name, arguments};
}

void Reader::source_file() {
  lexer_.advance();
  SourceFile file = {.index = plain_uint32("the file's number")};
  if (!at(Token::Kind::string)) expected("the file's name in quotes");
  const std::string_view path = take();
  file.path = path.substr(1, path.size() - 2);
  for (int field = 0; field < 2 && accept(','); ++field) plain_integer("the file's time and size");
  file.stamp = text_since(path.end());
  module_.order.push_back({Item::Kind::file, static_cast<uint32_t>(module_.files.size())});
  module_.files.push_back(file);
}

}  // namespace cuwhy::ptx
