// Reporting a mistake of syntax, and finding the place to go on from.
//
// Compilers and people both write a statement to a line, so a line that starts as a statement does is a safer place to
// resume than the next semicolon. Names in skipped text are doubted: their later uses are not called undeclared.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ptx/reader.h"
#include "ptx/spelling.h"

namespace cuwhy::ptx {
namespace {

constexpr uint32_t kMostMistakes = 1000;
constexpr uint32_t kDeepestExpression = 1000;

constexpr auto kModuleWords =
    std::to_array<std::string_view>({".visible", ".extern", ".weak", ".common", ".entry", ".func", ".global", ".const",
                                     ".shared", ".file", ".section", ".alias", ".version", ".target", ".address_size"});
constexpr auto kBodyWords = std::to_array<std::string_view>({".reg", ".local", ".param", ".loc", ".pragma"});

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string describe(const Token& token) {
  if (token.kind == Token::Kind::end) return "the end of the file";
  if (token.kind != Token::Kind::invalid) return quoted(token.text);
  if (token.text.starts_with("/*")) return "a comment that is never closed";
  if (token.text.starts_with('"')) return "a string that is never closed";
  const auto byte = static_cast<unsigned char>(token.text[0]);
  return byte > ' ' && byte < 0x7f ? quoted(token.text) : fmt::format("the byte 0x{:02x}", byte);
}

}  // namespace

Reader::Nested::Nested(Reader& reader) : reader_(reader) {
  if (++reader.nesting_ > kDeepestExpression) {
    reader.refuse(fmt::format("brackets or operators are nested more than {} deep", kDeepestExpression));
  }
}

void Reader::report(std::string_view kind, std::string_view where, std::string message, std::string help) {
  const bool is_in_text = where.begin() >= text_.begin() && where.begin() <= text_.end();
  if (!is_in_text) where = token().text;
  listener_.mistake(
      {kind, position_of(where.begin()), static_cast<uint32_t>(where.size()), std::move(message), std::move(help)});
  if (function_) function_->damaged |= kind == "ptx-syntax";
  if (++mistakes_ == kMostMistakes) refuse(fmt::format("there are {} mistakes before this line", kMostMistakes));
}

void Reader::fail(std::string_view where, std::string message, std::string help) {
  report("ptx-syntax", where, std::move(message), std::move(help));
  throw Abandon();
}

void Reader::refuse(std::string message) {
  listener_.mistake({kLimitKind, here(), 0, std::move(message)});
  throw Stop();
}

// What is missing at the end of a line is blamed on that line, not on the next statement.
void Reader::report_missing(std::string_view what, std::string help) {
  const bool is_past_statement = at(Token::Kind::end) || (token().starts_line && !at('{') && !at('}') &&
                                                          (at_body_statement() || at_module_statement()));
  report("ptx-syntax", is_past_statement ? point_at(lexer_.previous_end()) : token().text,
         fmt::format("expected {}, but found {}", what, describe(token())), std::move(help));
}

void Reader::expected(std::string_view what, std::string help) {
  report_missing(what, std::move(help));
  throw Abandon();
}

void Reader::unknown_directive(std::string_view expectation) {
  const bool is_known = is_among(kModuleWords, token().text) || is_among(kBodyWords, token().text);
  NearestWord nearest(token().text);
  if (!is_known && (at(Token::Kind::dotted) || at(Token::Kind::name))) {
    for (const std::string_view word : kModuleWords) nearest.offer(word);
    for (const std::string_view word : kBodyWords) nearest.offer(word);
  }
  fail(token().text, fmt::format("expected {}, but found {}", expectation, describe(token())),
       at('#') ? "run the C preprocessor first: the driver does not" : nearest.help());
}

void Reader::expect(char symbol, std::string_view where) {
  if (!accept(symbol)) expected(fmt::format("`{}` {}", symbol, where));
}

// Where something that has a line to itself is missing: the start of the line after the last token.
std::string_view Reader::next_line() const {
  const char* const newline = std::find(lexer_.previous_end(), token().text.begin(), '\n');
  return point_at(newline + (newline != token().text.begin()));
}

// False if the semicolon is missing, but the next statement can be read all the same.
bool Reader::end_statement() {
  if (accept(';')) return true;
  const bool next_is_statement = token().starts_line && (at_body_statement() || at_module_statement());
  if (!next_is_statement && !at(Token::Kind::end)) expected("`,` or `;`");
  report("ptx-syntax", point_at(lexer_.previous_end()), "expected `;` at the end of the statement", "add `;`");
  return false;
}

bool Reader::at_body_statement() const {
  if (at(Token::Kind::name)) return opcode_named(token().text) != Opcode::unknown || peek().symbol == ':';
  if (at('@')) return !peek().starts_line && peek().symbol != ';';
  return at('{') || at('}') || is_among(kBodyWords, token().text);
}

bool Reader::at_module_statement() const { return is_among(kModuleWords, token().text); }

void Reader::doubt_name() {
  if (at(Token::Kind::name)) (function_ ? doubted_in_function_ : doubted_)[token().text] = true;
}

bool Reader::is_doubted(std::string_view name) const {
  name = name.substr(0, name.find('.'));
  const std::string_view stem = split_number(name).stem;
  return doubted_.contains(name) || doubted_.contains(stem) || doubted_in_function_.contains(name) ||
         doubted_in_function_.contains(stem);
}

// Starts from the statement's first token.
void Reader::skip_body_statement() {
  const bool may_declare = !at('@') && opcode_named(token().text) == Opcode::unknown;
  int braces = 0;
  while (true) {
    if (may_declare) doubt_name();
    const char symbol = token().symbol;
    has_lost_label_ |= symbol == ':';
    braces += (symbol == '{') - (symbol == '}');
    lexer_.advance();
    if (at(Token::Kind::end) || (symbol == ';' && braces <= 0 && (token().starts_line || at_body_statement()))) return;
    if (!token().starts_line) continue;
    // `if (a < b) {` has opened a scope.
    if (symbol == '{' && at_body_statement()) open_scope();
    if (symbol == ';' || (symbol == '}' && braces == 0 && !at(',') && !at(';')) ||
        (symbol != ',' && (at_body_statement() || at_module_statement())))
      return;
  }
}

// Starts from the statement's first token.
void Reader::skip_module_statement() {
  bool is_data = false;
  int braces = 0;
  while (true) {
    doubt_name();
    is_data |= at('=') || at(".section") || token().text.starts_with(".debug_");
    const char symbol = token().symbol;
    if (symbol == '{' && !is_data && peek().kind != Token::Kind::number) return nameless_body();
    braces += (symbol == '{') - (symbol == '}');
    const bool was_function = at(".entry") || at(".func");
    lexer_.advance();
    if (at(Token::Kind::end) || (token().starts_line && at_module_statement())) return;
    if (!was_function && (at(".entry") || at(".func"))) return;
    if (symbol == ';' && braces <= 0 && at_module_statement()) return;
  }
}

// Stops at the body, or at what follows a declaration.
void Reader::skip_signature() {
  for (; !at(Token::Kind::end) && !(token().starts_line && at_module_statement()); lexer_.advance()) {
    if (at('{') && (token().starts_line || peek().starts_line || peek().kind != Token::Kind::dotted)) return;
    if (at(';') && peek().text != ".param" && peek().symbol != ')' && peek().symbol != '{') return;
    doubt_name();
  }
}

}  // namespace cuwhy::ptx
