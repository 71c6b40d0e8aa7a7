// Literals and constant expressions, by section 4.5 of the PTX manual.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "ptx/reader.h"

namespace cuwhy::ptx {
namespace {

using enum Constant::Kind;

struct Operator {
  std::string_view text;
  int precedence;
};

// clang-format off
constexpr auto kOperators = std::to_array<Operator>({
    {"*", 10}, {"/", 10}, {"%", 10}, {"+", 9}, {"-", 9}, {"<<", 8}, {">>", 8}, {"<", 7}, {">", 7}, {"<=", 7}, {">=", 7},
    {"==", 6}, {"!=", 6}, {"&", 5}, {"^", 4}, {"|", 3}, {"&&", 2}, {"||", 1},
});
// clang-format on

int precedence_of(const Token& token) {
  if (token.kind != Token::Kind::symbol || token.symbol == ',' || token.symbol == ';' || token.symbol == ']') return 0;
  const auto* found = std::ranges::find(kOperators, token.text, &Operator::text);
  return found == kOperators.end() ? 0 : found->precedence;
}

Constant real(double value) { return {f64, std::bit_cast<uint64_t>(value)}; }
Constant truth(bool value) { return {signed_integer, value}; }

double real_of(Constant constant) {
  return constant.kind == f32 ? std::bit_cast<float>(static_cast<uint32_t>(constant.bits))
                              : std::bit_cast<double>(constant.bits);
}

struct Digits {
  uint64_t value = 0;
  bool overflows = false;
};

// ptxas lets a literal wrap around, and objects only to a digit that follows a set sign bit.
std::optional<Digits> read_digits(std::string_view text, unsigned base) {
  if (text.empty()) return std::nullopt;
  Digits digits;
  for (const char c : text) {
    const unsigned digit = is_digit(c) ? c - '0' : (c | 0x20) >= 'a' ? (c | 0x20) - 'a' + 10 : base;
    if (digit >= base) return std::nullopt;
    digits.overflows |= digits.value > INT64_MAX;
    digits.value = digits.value * base + digit;
  }
  return digits;
}

std::optional<Digits> read_integer(std::string_view text) {
  if (text.ends_with('U')) text.remove_suffix(1);
  if (text.size() < 2 || text[0] != '0') return read_digits(text, 10);
  const int letter = text[1] | 0x20;
  if (letter == 'x' || letter == 'b') return read_digits(text.substr(2), letter == 'x' ? 16 : 2);
  return read_digits(text, 8);
}

template <class T>
std::optional<Constant> compare(std::string_view op, T a, T b) {
  if (op == "<") return truth(a < b);
  if (op == ">") return truth(a > b);
  if (op == "<=") return truth(a <= b);
  if (op == ">=") return truth(a >= b);
  if (op == "==") return truth(a == b);
  if (op == "!=") return truth(a != b);
  return std::nullopt;
}

std::optional<Constant> apply_to_reals(std::string_view op, double a, double b) {
  if (op == "+") return real(a + b);
  if (op == "-") return real(a - b);
  if (op == "*") return real(a * b);
  if (op == "/") return real(a / b);
  return compare(op, a, b);
}

Constant apply_to_integers(std::string_view op, Constant left, Constant right) {
  const Constant::Kind kind = std::max(left.kind, right.kind);
  const uint64_t a = left.bits, b = right.bits;
  const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
  if (op == "+") return {kind, a + b};
  if (op == "-") return {kind, a - b};
  if (op == "*") return {kind, a * b};
  if (op == "/" && kind == unsigned_integer) return {kind, a / b};
  if (op == "/") return {kind, signed_b == -1 ? -a : static_cast<uint64_t>(signed_a / signed_b)};
  if (op == "%") return {signed_integer, a % b};
  if (op == "<<") return {left.kind, a << (b & 63)};
  if (op == ">>") return {left.kind, left.kind == signed_integer ? signed_a >> (b & 63) : a >> (b & 63)};
  if (op == "&") return {unsigned_integer, a & b};
  if (op == "|") return {unsigned_integer, a | b};
  if (op == "^") return {unsigned_integer, a ^ b};
  if (op == "&&") return truth(a && b);
  if (op == "||") return truth(a || b);
  return kind == signed_integer ? *compare(op, signed_a, signed_b) : *compare(op, a, b);
}

}  // namespace

Constant Reader::number() {
  const std::string_view text = token().text;
  if (!at(Token::Kind::number)) {
    if (accept("WARP_SZ")) return {signed_integer, 32};
    expected("an operand");
  }
  Constant constant;
  const int letter = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  if (letter == 'f' || letter == 'd') {
    const size_t length = letter == 'f' ? 8 : 16;
    const std::optional<Digits> digits = read_digits(text.substr(2), 16);
    if (!digits || text.size() != 2 + length) {
      fail(text, quoted(text.substr(0, 2)) + " must be followed by " + std::to_string(length) + " hexadecimal digits");
    }
    constant = {letter == 'f' ? f32 : f64, digits->value};
  } else if (const std::optional<Digits> digits = read_integer(text)) {
    if (digits->overflows) report("invalid-constant", text, quoted(text) + " does not fit 64 bits");
    constant = {text.ends_with('U') || digits->value > INT64_MAX ? unsigned_integer : signed_integer, digits->value};
  } else {
    double value = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
    if (rest != text.end() || text.find_first_of(".eE") == std::string_view::npos) {
      fail(text, quoted(text) + " is not a number",
           is_digit(text.back()) ? "" : "the only suffix is `U`, on an integer");
    }
    if (error != std::errc()) report("invalid-constant", text, quoted(text) + " is out of the range of .f64");
    constant = real(value);
  }
  lexer_.advance();
  return constant;
}

Constant Reader::unary() {
  if (!at(Token::Kind::symbol)) {
    if (token().text.size() == 10 && (token().text[1] | 0x20) == 'f' && at(Token::Kind::number)) {
      fail(token().text, "a `0f` literal cannot be part of an expression", "write the bits of the result");
    }
    return number();
  }
  const Nested nested(*this);
  if (accept('(')) {
    if (!at(".s64") && !at(".u64")) {
      const Constant inner = expression();
      expect(')', "to close the expression");
      return inner;
    }
    const std::string_view cast = take();
    expect(')', "after the cast");
    const Constant value = unary();
    if (!value.is_integer()) fail(cast, "only an integer can be cast");
    return {cast == ".s64" ? signed_integer : unsigned_integer, value.bits};
  }
  if (!at('+') && !at('-') && !at('!') && !at('~')) expected("an operand");
  const std::string_view op = take();
  const Constant value = unary();
  if (op == "+") return value;
  if (op == "-")
    return {value.kind, value.is_integer() ? -value.bits : value.bits ^ 1ULL << (value.kind == f32 ? 31 : 63)};
  if (!value.is_integer()) fail(op, quoted(op) + " takes an integer");
  return op == "!" ? truth(value.bits == 0) : Constant{unsigned_integer, ~value.bits};
}

Constant Reader::apply(std::string_view op, Constant left, Constant right) {
  if (left.is_integer() != right.is_integer())
    fail(op, quoted(op) + " cannot mix an integer with a floating-point value");
  if ((op == "/" || op == "%") && (right.is_integer() ? right.bits == 0 : real_of(right) == 0)) {
    report("invalid-constant", op, "this constant expression divides by zero");
    return left;
  }
  if (left.is_integer()) return apply_to_integers(op, left, right);
  const std::optional<Constant> result = apply_to_reals(op, real_of(left), real_of(right));
  if (!result) fail(op, quoted(op) + " takes integers");
  return *result;
}

Constant Reader::binary(int lowest_precedence) {
  Constant left = unary();
  for (int precedence = 0; (precedence = precedence_of(token())) >= lowest_precedence;) {
    const std::string_view op = take();
    left = apply(op, left, binary(precedence + 1));
  }
  return left;
}

Constant Reader::expression() {
  const std::string_view first = token().text;
  if (at(Token::Kind::number) && first.size() == 10 && (first[1] | 0x20) == 'f') return number();
  const Constant condition = binary(1);
  if (!at('?')) return condition;
  const Nested nested(*this);
  const std::string_view op = take();
  const Constant yes = expression();
  expect(':', "in the conditional expression");
  const Constant no = expression();
  if (!condition.is_integer() || yes.is_integer() != no.is_integer()) {
    fail(op, "`?:` takes an integer, and then two values of one kind");
  }
  const Constant chosen = condition.bits ? yes : no;
  return {yes.is_integer() ? std::max(yes.kind, no.kind) : chosen.kind, chosen.bits};
}

Operand Reader::literal() {
  const char* const start = token().text.begin();
  const Constant value = expression();
  const auto kind = value.is_integer()  ? Operand::Kind::integer
                    : value.kind == f32 ? Operand::Kind::f32
                                        : Operand::Kind::f64;
  return {.kind = kind, .value = static_cast<int64_t>(value.bits), .name = text_since(start)};
}

int64_t Reader::integer_expression() {
  const Operand value = literal();
  if (value.kind != Operand::Kind::integer) fail(value.name, "expected an integer, but found " + quoted(value.name));
  return value.value;
}

uint64_t Reader::plain_integer(std::string_view what) {
  if (!at(Token::Kind::number) && !at("WARP_SZ")) expected(what);
  const std::string_view text = token().text;
  // Debug sections are nearly all short decimal numbers.
  if (const auto digits = text.size() < 10 && text[0] != '0' ? read_digits(text, 10) : std::nullopt) {
    lexer_.advance();
    return digits->value;
  }
  const Constant value = number();
  if (!value.is_integer()) fail(text, "expected " + std::string(what) + ", but found " + quoted(text));
  return value.bits;
}

uint32_t Reader::plain_uint32(std::string_view what) {
  const std::string_view text = token().text;
  const uint64_t value = plain_integer(what);
  if (value > UINT32_MAX) fail(text, quoted(text) + " does not fit 32 bits");
  return value;
}

}  // namespace cuwhy::ptx
