#include "causes/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "causes/source.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using Kind = Type::Kind;
using Words = std::vector<std::string_view>;

constexpr int deepest_alias = 4;

// The first name of each is the one that a help uses.
struct Named {
  std::string_view dtype, cpp;
  Type type;
};
constexpr std::array<Named, 15> named = {{
    {"bool", "bool", {Kind::boolean, 1}},
    {"int8", "int8_t char void byte", {Kind::integer, 1}},
    {"uint8", "uint8_t uchar", {Kind::integer, 1, 1, false}},
    {"int16", "short int16_t", {Kind::integer, 2}},
    {"uint16", "uint16_t ushort", {Kind::integer, 2, 1, false}},
    {"int32", "int int32_t", {Kind::integer, 4}},
    {"uint32", "unsigned uint uint32_t", {Kind::integer, 4, 1, false}},
    {"int64", "long int64_t longlong ptrdiff_t ssize_t intptr_t", {Kind::integer, 8}},
    {"uint64", "size_t uint64_t ulong ulonglong uintptr_t CUdeviceptr", {Kind::integer, 8, 1, false}},
    {"float16", "__half half float16", {Kind::floating, 2}},
    {"bfloat16", "__nv_bfloat16 nv_bfloat16 bfloat16", {Kind::floating, 2}},
    {"float32", "float", {Kind::floating, 4}},
    {"float64", "double", {Kind::floating, 8}},
    {"complex64", "cuFloatComplex cuComplex", {Kind::floating, 4, 2}},
    {"complex128", "cuDoubleComplex", {Kind::floating, 8, 2}},
}};

// Names, and every other character that is not a space on its own.
Words tokens_of(std::string_view text) {
  Words tokens;
  for (size_t at = 0; at < text.size();) {
    const auto length = std::find_if_not(text.begin() + at, text.end(), is_word_character) - text.begin() - at;
    if (text[at] > ' ') tokens.push_back(text.substr(at, std::max<size_t>(length, 1)));
    at += std::max<size_t>(length, 1);
  }
  return tokens;
}

Type builtin(std::string_view name) {
  for (const Named& entry : named)
    if (std::ranges::count(split(entry.cpp, ' '), name) != 0) return entry.type;
  if (name.size() < 2 || name.back() < '1' || name.back() > '4') return {};
  Type vector = builtin(name.substr(0, name.size() - 1));
  vector.lanes = name.back() - '0';
  return vector;
}

// What each typedef, `using` or #define of the name stands for. One that a -D may have overridden stands for nothing.
Words definitions_of(std::string_view name, std::string_view source) {
  Words found;
  for (const std::string_view line : split(source, '\n')) {
    if (line.find(name) == std::string_view::npos) continue;
    for (const std::string_view statement : split(line, ';')) {
      const Words tokens = tokens_of(statement);
      const auto between = [&](std::string_view before, const char* end) {
        found.emplace_back(before.data() + before.size(), end);
      };
      if (tokens.size() < 3) continue;
      if (tokens[0] == "typedef" && tokens.back() == name) between(tokens[0], tokens.back().data());
      if ((tokens[0] == "using" && tokens[1] == name) || (tokens[1] == "define" && tokens[2] == name))
        between(tokens[2], statement.data() + statement.size());
      if (tokens[0] == "#" && tokens[1].starts_with("if") && std::ranges::count(tokens, name) != 0)
        found.emplace_back();
    }
  }
  return found;
}

Type type_at_depth(std::string_view text, std::string_view source, int depth) {
  Words words = tokens_of(text);
  const auto take = [&](std::string_view word) { return std::erase(words, word); };
  // `float (*rows)[4]` and `float rows[][4]` point to floats.
  const auto bracket = std::ranges::find(words, "[");
  const bool is_array = bracket != words.end() && std::ranges::count(words, "(") == 0;
  words.erase(bracket, words.end());
  const auto indirections = static_cast<uint32_t>(take("*") + take("&") + is_array);
  for (const char* word : {"const", "volatile", "__restrict__", "__restrict", "__grid_constant__", "signed", "(", ")",
                           "std", "cuda", "thrust", "pycuda", ":", "<", ">"})
    take(word);
  const bool is_complex = take("complex") != 0;
  if (words.size() > 1) take("int");
  const bool is_unsigned = words.size() > 1 && take("unsigned") != 0;
  if (words == Words{"long", "long"}) words.pop_back();

  Type type;
  if (words.size() == 1) {
    const Words definitions = definitions_of(words[0], source);
    if (definitions.size() == 1 && depth < deepest_alias) type = type_at_depth(definitions[0], source, depth + 1);
    if (type.kind == Kind::unknown && (definitions.empty() || words[0].ends_with("_t"))) type = builtin(words[0]);
  }
  type.is_signed &= !is_unsigned;
  type.lanes *= is_complex ? 2 : 1;
  type.indirections += indirections;
  return type;
}

const Named& entry_of(const Type& type) {
  return *std::ranges::find_if(named, [&](const Named& entry) {
    return &entry == &named.back() ||
           (entry.type.kind == type.kind && entry.type.size == type.size && entry.type.is_signed == type.is_signed);
  });
}

}  // namespace

Type type_of_cpp(std::string_view type, std::string_view source) { return type_at_depth(type, source, 0); }

Type type_of_dtype(std::string_view dtype) {
  const auto* const entry = std::ranges::find(named, dtype, &Named::dtype);
  return entry == named.end() ? Type() : entry->type;
}

std::string dtype_name(const Type& type) { return std::string(entry_of(type).dtype); }

std::string cpp_name(const Type& type) {
  const std::string_view name = split(entry_of(type).cpp, ' ')[0];
  return type.lanes == 1 ? std::string(name) : fmt::format("{}{}", name, type.lanes);
}

std::string value_text(const Type& type, uint64_t word) {
  if (!type.is_scalar() || (type.kind == Kind::floating && type.size == 2)) return "";
  if (type.kind == Kind::floating) {
    const std::string text = type.size == 4 ? fmt::to_string(std::bit_cast<float>(static_cast<uint32_t>(word)))
                                            : fmt::to_string(std::bit_cast<double>(word));
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  const uint32_t spare = 64 - 8 * type.size;
  return type.is_signed ? std::to_string(static_cast<int64_t>(word << spare) >> spare)
                        : std::to_string(word << spare >> spare);
}

}  // namespace cuwhy::causes
