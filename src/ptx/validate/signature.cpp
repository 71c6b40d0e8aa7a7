#include "ptx/validate/signature.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ptx/lexer.h"
#include "ptx/validate/notation.h"
#include "ptx/validate/syntax.h"

namespace cuwhy::ptx {
namespace {

using Shape = Expected::Shape;

constexpr auto kNamedShapes = std::to_array<std::pair<std::string_view, Shape>>({
    {"#", Shape::constant},
    {"[tmem]", Shape::tensor_memory},
    {"[tensor]", Shape::tensor},
    {"[texture]", Shape::texture},
    {"[surface]", Shape::surface},
    {"[handle]", Shape::handle},
    {"label", Shape::label},
    {"targets", Shape::targets},
    {"call", Shape::call},
    {"", Shape::sink},
});

struct Geometry {
  std::string_view word;
  uint32_t coordinates, offsets;
};
// clang-format off
constexpr auto kGeometries = std::to_array<Geometry>({
    {".1d", 1, 1}, {".2d", 2, 2}, {".3d", 4, 4}, {".a1d", 2, 1}, {".a2d", 4, 2}, {".cube", 4, 4}, {".acube", 4, 4},
    {".2dms", 4, 2}, {".a2dms", 4, 2},
});
// clang-format on

const Geometry& geometry_of(const Form& form) {
  return *std::ranges::find_if(kGeometries, [&](const Geometry& geometry) { return form.has(geometry.word); });
}

// The number in the modifier that is `prefix` and digits, and perhaps more.
uint32_t number_after(const Form& form, std::string_view prefix) {
  for (const std::string_view word : form.modifiers) {
    if (word.size() > prefix.size() && word.starts_with(prefix) && is_digit(word[prefix.size()])) {
      return number_in(word.substr(prefix.size()));
    }
  }
  return 0;
}

uint32_t vector_length(std::string_view name, const Form& form) {
  if (name == "offset") return geometry_of(form).offsets;
  if (name == "offsets") return form.has(".im2col") ? number_after(form, ".") - 2 : 2;
  if (name == "lanes") return 4 * number_after(form, ".cta_group::");
  if (name != "matrices") return number_in(name);
  return number_after(form, ".x") * (form.has(".16x256b") ? 4 : form.has(".16x128b") || form.has(".m16n16") ? 2 : 1);
}

// A matrix is spread evenly over the registers of the threads that take part.
void set_fragment(Expected& expected, char matrix, Type type, const Form& form) {
  const std::string_view shape = *std::ranges::find_if(
      form.modifiers, [](std::string_view word) { return word.size() > 2 && word[1] == 'm' && is_digit(word[2]); });
  const auto extent = [&](char letter) { return number_in(shape.substr(shape.find(letter) + 1)); };
  uint32_t elements = extent(matrix == 'B' ? 'k' : 'm') * extent(matrix == 'A' ? 'k' : 'n');
  if (matrix == 'A' && (form.has(".sp") || form.has(".sp::ordered_metadata"))) elements /= 2;
  const bool is_padded = matrix != 'C' && (form.has(".kind::f8f6f4") || form.has(".kind::mxf8f6f4"));
  const uint32_t threads = form.opcode == Opcode::wgmma ? 128 : shape == ".m8n8k4" && type != Type::f64 ? 8 : 32;
  expected.length = elements * (is_padded ? 8 : width_of(type)) / threads / std::max(32U, width_of(type));
  if (form.opcode == Opcode::wmma && type == Type::f16 && matrix != 'C') expected.length = 8;
  expected.type = type == Type::f16 ? Type::f16x2 : is_fundamental(type) && width_of(type) >= 32 ? type : Type::b32;
}

Type widened(Type type) { return static_cast<Type>(static_cast<int>(type) + 1); }

void set_type(Expected& expected, std::string_view name, const Form& form) {
  expected.is_named_type = is_digit(name[0]) || name == "wide";
  expected.type = name == "wide"           ? widened(form.type())
                  : expected.is_named_type ? form.types[name[0] - '0']
                  : name == "pointer"      ? Type::u64
                                           : type_named("." + std::string(name));
}

void set_shape(Expected& expected, std::string_view body, const Form& form) {
  const auto* named = std::ranges::find(kNamedShapes, body, &std::pair<std::string_view, Shape>::first);
  if (named != kNamedShapes.end()) {
    expected.shape = named->second;
    expected.type = expected.shape == Shape::texture ? form.types.back() : Type::s32;
    if (expected.shape == Shape::texture || expected.shape == Shape::surface) {
      expected.length = geometry_of(form).coordinates;
    } else if (expected.shape == Shape::tensor) {
      expected.length = form.has(".tile::gather4") || form.has(".tile::scatter4") ? 5 : number_after(form, ".");
    }
  } else if (body[0] == '[') {
    expected.shape = Shape::address;
    expected.space = body == "[]" ? form.space() : form.spaces[body[1] - '0'];
  } else if (body[0] != '{') {
    set_type(expected, body, form);
    if (expected.has('*') && form.vector > 1) {
      expected.shape = Shape::vector;
      expected.length = form.vector;
    }
  } else if (body[1] >= 'A' && body[1] <= 'C') {
    expected.shape = Shape::vector;
    set_fragment(expected, body[1], form.types[body[2] - '0'], form);
  } else {
    expected.shape = Shape::vector;
    body = body.substr(1, body.size() - 2);
    expected.length = vector_length(cut(body, ':'), form);
    set_type(expected, body, form);
  }
}

Expected read_expected(std::string_view text, const Form& form) {
  Expected expected = {.is_destination = text.starts_with('=')};
  text.remove_prefix(expected.is_destination);
  expected.values = text;
  text = cut(expected.values, '<');
  expected.values = cut(expected.values, '>');
  const size_t marks = text.find_last_not_of("+*^_|!&%.-~/") + 1;
  expected.marks = text.substr(marks);
  set_shape(expected, text.substr(0, marks), form);
  // For the formats that only it moves, multimem takes any bits.
  if (form.opcode == Opcode::multimem && class_of(expected.type) == TypeClass::other && expected.is_named_type) {
    expected.type = type_named(".b" + std::to_string(width_of(expected.type)));
  }
  expected.registers = registers_for(expected.type, expected.is_named_type, expected.has('+'));
  if (form.opcode == Opcode::set && expected.is_destination && expected.type == Type::bf16)
    expected.registers |= set_of(Type::u16);
  if (text == "pointer") expected.registers |= registers_for(Type::u32, false, false);
  return expected;
}

bool can_stand_for(Type wanted, Type given, bool is_named_type, bool may_be_wider) {
  const TypeClass wanted_class = class_of(wanted), given_class = class_of(given);
  const bool is_packed_half = given == Type::f16x2 && is_named_type;  // ptxas takes it for an integer or a predicate
  if (wanted == given) return true;
  if (wanted == Type::pred) return is_packed_half;
  if (wanted_class == TypeClass::other) {
    const bool is_packed_integer = wanted == Type::u16x2 || wanted == Type::s16x2;
    return width_of(given) == width_of(wanted) &&
           (given_class == TypeClass::bits || (is_packed_integer && is_packed_half));
  }
  if (may_be_wider ? width_of(given) < width_of(wanted) : width_of(given) != width_of(wanted)) return false;
  if (wanted_class == TypeClass::bits || given_class == TypeClass::bits) return true;
  return wanted_class != TypeClass::floating && (given_class != TypeClass::floating || is_packed_half);
}

}  // namespace

TypeSet registers_for(Type type, bool is_named_type, bool may_be_wider) {
  TypeSet set = 0;
  for (auto given = Type::pred; given <= Type::f64; given = widened(given)) {
    if (is_fundamental(given) && can_stand_for(type, given, is_named_type, may_be_wider)) set |= set_of(given);
  }
  return set;
}

std::vector<Signature> signatures_of(std::string_view notation, const Form& form, const Dialect& dialect) {
  std::vector<Signature> signatures(1);
  while (!notation.empty()) {
    std::string_view item = cut(notation, ' ');
    if (!item.starts_with('?') && item.find('?') != std::string_view::npos &&
        find_listed(cut(item, '?'), form.modifiers).empty()) {
      continue;
    }
    const bool is_optional = item.starts_with('?');
    item.remove_prefix(is_optional);
    std::vector<Signature> longer = is_optional ? signatures : std::vector<Signature>();
    while (!item.empty()) {
      std::string_view gate = cut(item, ',');
      const Expected expected = read_expected(cut(gate, '@'), form);
      std::optional<Unmet> unmet = check_gate(gate, form.mnemonic, dialect);
      if (unmet) unmet->message = "with these operands, " + unmet->message;
      for (const Signature& shorter : signatures) {
        longer.push_back(shorter);
        longer.back().operands.push_back(expected);
        if (unmet) longer.back().unmet = unmet;
      }
    }
    signatures = std::move(longer);
  }
  return signatures;
}

bool is_allowed(int64_t constant, std::string_view values) {
  std::string_view choices = cut(values, '*');
  if (!values.empty() && constant % number_in(values) != 0) return false;
  if (choices.empty()) return true;
  while (!choices.empty()) {
    const std::string_view range = cut(choices, '/');
    if (constant >= number_in(range) && constant <= number_in(range.substr(range.rfind('.') + 1))) return true;
  }
  return false;
}

std::string describe_values(std::string_view values) {
  std::vector<std::string> words;
  for (std::string_view choices = cut(values, '*'); !choices.empty();) {
    const std::string_view range = cut(choices, '/');
    const size_t dots = range.find("..");
    words.push_back(dots == std::string_view::npos
                        ? std::string(range)
                        : fmt::format("from {} to {}", range.substr(0, dots), range.substr(dots + 2)));
  }
  if (values.empty()) return one_of(words);
  return fmt::format("a multiple of {}{}{}", values, words.empty() ? "" : " ", one_of(words));
}

}  // namespace cuwhy::ptx
