#include "ptx/lexer.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace cuwhy::ptx {
namespace {

enum CharClass : uint8_t { kOther, kBlank, kNewline, kSlash, kPlainSymbol, kLetter, kDigit };

constexpr std::array<CharClass, 256> kClasses = [] {
  std::array<CharClass, 256> classes = {};
  for (const char c : std::string_view(" \t\r\f\v\x1a")) classes[c] = kBlank;
  for (const char c : std::string_view(",;:{}[]()+-*~^?@")) classes[c] = kPlainSymbol;
  for (char c = 'a'; c <= 'z'; ++c) classes[c] = classes[c - 'a' + 'A'] = kLetter;
  for (char c = '0'; c <= '9'; ++c) classes[c] = kDigit;
  classes['_'] = classes['$'] = kLetter;
  classes['\n'] = kNewline;
  classes['/'] = kSlash;
  return classes;
}();

CharClass class_of(char c) { return kClasses[static_cast<unsigned char>(c)]; }
bool continues_word(char c) { return class_of(c) >= kLetter; }

const char* find_or_end(const char* from, const char* end, char c) {
  const void* found = std::memchr(from, c, end - from);
  return found ? static_cast<const char*>(found) : end;
}

}  // namespace

Lexer::Lexer(std::string_view text) : next_(text.begin()), end_(text.end()), previous_end_(next_) {
  advance();
  token_.starts_line = true;
}

[[gnu::always_inline]] inline const char* Lexer::skip_blanks(const char* place) {
  token_.starts_line = false;
  for (; place < end_; ++place) {
    const CharClass c = class_of(*place);
    if (c == kBlank) continue;
    if (c == kNewline) {
      token_.starts_line = true;
    } else if (c == kSlash && at(place + 1) == '/') {
      place = find_or_end(place, end_, '\n') - 1;
    } else if (c == kSlash && at(place + 1) == '*') {
      const std::string_view rest(place + 2, end_);
      const size_t length = rest.find("*/");
      if (length == std::string_view::npos) break;
      place += length + 3;
    } else {
      break;
    }
  }
  return place;
}

inline const char* Lexer::skip_word(const char* place) const {
  while (place < end_ && continues_word(*place)) ++place;
  return place;
}

const char* Lexer::skip_dotted_word(const char* place) const {
  place = skip_word(place + 1);
  while (at(place) == ':' && at(place + 1) == ':' && continues_word(at(place + 2))) place = skip_word(place + 2);
  return place;
}

const char* Lexer::skip_number(const char* place) const {
  const char* const start = place;
  while (is_digit(at(place))) ++place;
  if (at(place) != '.' && !continues_word(at(place))) return place;
  if (at(place) == '.' && (place == start || class_of(at(place + 1)) != kLetter || (at(place + 1) | 0x20) == 'e')) {
    for (++place; is_digit(at(place));) ++place;
  }
  if ((at(place) | 0x20) == 'e' && (at(place + 1) == '+' || at(place + 1) == '-')) place += 2;
  return skip_word(place);
}

const char* Lexer::read_other(const char* start) {
  const char c = *start, second = at(start + 1);
  const auto token = [&](Token::Kind kind, const char* end) {
    token_.kind = kind;
    return end;
  };
  if (c == '.' && is_digit(second)) return token(Token::Kind::number, skip_number(start));
  if (c == '.' && continues_word(second)) return token(Token::Kind::dotted, skip_dotted_word(start));
  if (c == '/' && second == '*') return token(Token::Kind::invalid, end_);
  if (c == '"') {
    const char* const close = find_or_end(start + 1, end_, '"');
    return close == end_ ? token(Token::Kind::invalid, find_or_end(start, end_, '\n'))
                         : token(Token::Kind::string, close + 1);
  }
  const bool doubled = second == c && std::string_view("<>&|=").find(c) != std::string_view::npos;
  if (doubled || (second == '=' && (c == '<' || c == '>' || c == '!'))) return token(Token::Kind::symbol, start + 2);
  if (std::string_view("<>&|=!%/#").find(c) == std::string_view::npos) return token(Token::Kind::invalid, start + 1);
  token_.symbol = c;
  return token(Token::Kind::symbol, start + 1);
}

void Lexer::advance() {
  previous_end_ = next_;
  const char* const start = skip_blanks(next_);
  token_.symbol = 0;
  if (start == end_) {
    token_.kind = Token::Kind::end;
    next_ = end_;
  } else if (const CharClass c = class_of(*start); c == kPlainSymbol) {
    token_.kind = Token::Kind::symbol;
    token_.symbol = *start;
    next_ = start + 1;
  } else if (c == kLetter || (*start == '%' && continues_word(at(start + 1)))) {
    token_.kind = Token::Kind::name;
    next_ = skip_word(start + 1);
  } else if (c == kDigit) {
    token_.kind = Token::Kind::number;
    next_ = skip_number(start);
  } else {
    next_ = read_other(start);
  }
  token_.text = {start, next_};
}

void Lexer::take_dotted_words() {
  while (at(next_) == '.' && continues_word(at(next_ + 1))) next_ = skip_dotted_word(next_);
  token_.text = {token_.text.begin(), next_};
}

void Lexer::skip_line() {
  next_ = find_or_end(token_.text.begin(), end_, '\n');
  advance();
}

}  // namespace cuwhy::ptx
