#pragma once

#include <cstdint>
#include <string_view>

namespace cuwhy::ptx {

struct Token {
  enum class Kind : uint8_t {
    end,
    name,     // add, %r1, $L__BB0_1, _
    dotted,   // .reg, .L2::128B
    number,   // anything that starts like one; the parser finds its value
    string,   // with its quotes
    symbol,   // punctuation or an operator
    invalid,  // a character that PTX has no use for, or a string or comment that never closes
  };
  Kind kind = Kind::end;
  char symbol = 0;  // of a symbol of one character
  bool starts_line = false;
  std::string_view text;
};

// A cursor over the tokens of a text. Copy it to look ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& token() const { return token_; }
  const char* previous_end() const { return previous_end_; }
  void advance();

  // Makes the current name take in the dotted words that touch it, as in `ld.global.f32` and `%tid.x`.
  void extend_name() {
    if (next_ != end_ && *next_ == '.') take_dotted_words();
  }
  // Whether the current token is followed at once by what ends an operand.
  bool ends_operand() const { return next_ != end_ && (*next_ == ',' || *next_ == ';'); }
  void skip_line();

 private:
  char at(const char* place) const { return place < end_ ? *place : '\0'; }
  const char* skip_blanks(const char* place);
  const char* skip_word(const char* place) const;
  const char* skip_dotted_word(const char* place) const;
  const char* skip_number(const char* place) const;
  const char* read_other(const char* start);
  void take_dotted_words();

  const char* next_;
  const char* end_;
  const char* previous_end_;
  Token token_;
};

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace cuwhy::ptx
