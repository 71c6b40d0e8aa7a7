// What the operands of one mnemonic must be: a row's operand notation, worked out for the words that were written.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ptx/ir.h"
#include "ptx/validate/gate.h"

namespace cuwhy::ptx {

using TypeSet = uint64_t;
constexpr TypeSet set_of(Type type) { return TypeSet{1} << static_cast<int>(type); }

struct Expected {
  enum class Shape : uint8_t {
    value,
    constant,
    vector,
    address,
    tensor_memory,
    tensor,
    texture,
    surface,
    handle,
    label,
    targets,
    call,
    sink
  };
  Shape shape = Shape::value;
  Type type = Type::none;  // of a value, or of the elements of a vector or of coordinates
  Space space = Space::generic;
  uint32_t length = 0;         // of a vector or of coordinates
  TypeSet registers = 0;       // the types of register that will do
  bool is_named_type = false;  // the mnemonic gives the type, which ptxas then tests more loosely
  bool is_destination = false;
  std::string_view marks;   // the signs that follow it in the notation
  std::string_view values;  // that a constant may have

  bool has(char mark) const { return marks.find(mark) != std::string_view::npos; }
};

struct Signature {
  std::vector<Expected> operands;
  std::optional<Unmet> unmet;  // why this module cannot use it
};

// One for each choice among the optional operands.
std::vector<Signature> signatures_of(std::string_view notation, const Form& form, const Dialect& dialect);

// The types of register that can stand where `type` is wanted.
TypeSet registers_for(Type type, bool is_named_type, bool may_be_wider);

bool is_allowed(int64_t constant, std::string_view values);
std::string describe_values(std::string_view values);

}  // namespace cuwhy::ptx
