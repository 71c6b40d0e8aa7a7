// Registers, constants and vectors. Where this is laxer than the manual, so is ptxas.
#include "ptx/validate/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/special_registers.h"
#include "ptx/validate/notation.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;
using Shape = Expected::Shape;

bool is_integer(Type type) {
  return class_of(type) == TypeClass::signed_integer || class_of(type) == TypeClass::unsigned_integer;
}
bool takes_integers(Type type) { return is_integer(type) || class_of(type) == TypeClass::bits; }

bool is_surface_access(const Instruction& instruction) {
  return instruction.form->opcode == Opcode::suld || instruction.form->opcode == Opcode::sust;
}

Type bits_of_width(uint32_t width) { return type_named(".b" + std::to_string(width)); }

bool takes_literal(Type type, Kind kind) {
  if (kind == Kind::integer) return takes_integers(type) || type == Type::pred;
  return type == Type::f32 || type == Type::f64 || type == (kind == Kind::f32 ? Type::b32 : Type::b64);
}

bool is_component(std::string_view selector, uint32_t length) {
  return selector.size() == 2 && std::string_view("xyzwrgba").find(selector[1]) != std::string_view::npos &&
         std::string_view("xyzwrgba").find(selector[1]) % 4 < length;
}

bool is_video_selector(std::string_view selector) {
  return (selector.starts_with(".b") || selector.starts_with(".h")) && selector.size() > 2 &&
         selector.find_first_not_of("01234567", 2) == std::string_view::npos;
}

// .b2 and .h1 of the scalar video instructions; .h10 and .b3210 of those that work on all the parts at once.
bool selects_parts(std::string_view selector, Opcode opcode, bool is_destination) {
  const char lanes = name_of(opcode).back();
  if (!is_video_selector(selector)) return false;
  const std::string_view digits = selector.substr(2);
  const auto are_below = [&](char limit) {
    return std::ranges::all_of(digits, [&](char c) { return c >= '0' && c < limit; });
  };

  if (lanes != '2' && lanes != '4') return digits.size() == 1 && are_below(selector[1] == 'b' ? '4' : '2');
  if (selector[1] != (lanes == '2' ? 'h' : 'b')) return false;
  if (is_destination) return are_below(lanes) && std::ranges::adjacent_find(digits, std::less_equal()) == digits.end();
  return std::ssize(digits) == lanes - '0' && are_below(lanes == '2' ? '4' : '8');
}

std::string describe(const Expected& expected) {
  const std::string_view type = name_of(expected.type);
  switch (expected.shape) {
    case Shape::value:
      if (expected.type == Type::pred) return "a predicate";
      return fmt::format("a {} {}", type, expected.is_destination ? "register to write" : "value");
    case Shape::constant: return "an integer constant";
    case Shape::vector: return fmt::format("a vector of {} {} values in braces", expected.length, type);
    case Shape::address:
    case Shape::tensor_memory: return "an address in brackets";
    case Shape::tensor: return fmt::format("`[map, {{coordinates}}]` with {} coordinates", expected.length);
    case Shape::texture:
    case Shape::surface: return fmt::format("`[image, {{coordinates}}]` with {} coordinates", expected.length);
    case Shape::handle: return "a texture, sampler or surface in brackets";
    default: return "the sink `_`";
  }
}

std::string conversion_help(Type given, Type wanted) {
  if (given == Type::pred) return "turn it into a number with `selp`";
  if (wanted == Type::pred) return "compare it with `setp` first";
  if (!is_fundamental(wanted)) return fmt::format("declare it as `.b{}`", width_of(wanted));
  if (width_of(given) == width_of(wanted)) {
    return fmt::format("convert it with `cvt`, or keep its bits with `mov.b{}`", width_of(given));
  }
  const bool widens = width_of(given) < width_of(wanted);
  if (std::max(width_of(given), width_of(wanted)) > 64) return {};
  const bool is_real = class_of(wanted) == TypeClass::floating;
  if (is_real ? is_integer(given) || width_of(given) < 16 : class_of(given) == TypeClass::floating)
    return "convert it with `cvt`";
  const char letter = is_real ? 'f' : class_of(wanted) == TypeClass::signed_integer ? 's' : 'u';
  return fmt::format("{0} it with `cvt{1}.{2}{3}.{2}{4}`", widens ? "widen" : "narrow", is_real && !widens ? ".rn" : "",
                     letter, width_of(wanted), width_of(given));
}

}  // namespace

Type OperandCheck::type_of(const Operand& operand) const {
  if (operand.kind == Kind::reg) return context_.function->declaration_of(operand.index).type;
  if (operand.kind == Kind::special) return find_special_register(operand.name)->type;
  const Variable* const variable = context_.variable_of(operand);
  return variable && variable->dimensions.empty() ? variable->type : Type::none;
}

// Of the declaration, whatever the selector.
uint32_t OperandCheck::length_of(const Operand& operand) const {
  if (operand.kind == Kind::reg) return context_.function->declaration_of(operand.index).vector;
  return operand.kind == Kind::special && find_special_register(operand.name)->is_vector ? 4 : 1;
}

std::string OperandCheck::found(const Operand& operand) const {
  std::string name = quoted(operand.name);
  if (const Variable* const variable = context_.variable_of(operand)) {
    return fmt::format("the {} variable {}", name_of(variable->space), name);
  }
  switch (operand.kind) {
    case Kind::reg:
      if (length_of(operand) > 1 && operand.selector().empty()) return "the vector register " + name;
      return fmt::format("the {} register {}", name_of(type_of(operand)), name);
    case Kind::special: return "the special register " + name;
    case Kind::function: return "the function " + name;
    case Kind::label: return "the label " + name;
    case Kind::integer: return "the integer " + name;
    case Kind::f32: return "the .f32 constant " + name;
    case Kind::f64: return "the .f64 constant " + name;
    case Kind::address: return "the address " + name;
    case Kind::vector: return fmt::format("a vector of {}", operand.items.size());
    default: return name;
  }
}

Fault OperandCheck::mismatch(const Operand& operand, const Expected& expected, std::string help) const {
  return {"operand-kind", operand.name,
          fmt::format("{} expects {} here, but found {}", quoted(instruction_.form->mnemonic), describe(expected),
                      found(operand)),
          std::move(help)};
}

Fault OperandCheck::wrong_type(const Operand& operand, Type given, const Expected& expected) const {
  const bool is_width =
      width_of(given) != width_of(expected.type) && given != Type::pred && expected.type != Type::pred;
  return {is_width ? "operand-width" : "operand-type", operand.name,
          fmt::format("{} expects {} here, but {} is {}", quoted(instruction_.form->mnemonic), name_of(expected.type),
                      quoted(operand.name), name_of(given)),
          !expected.is_destination      ? conversion_help(given, expected.type)
          : expected.type == Type::pred ? "write to a .pred register"
                                        : fmt::format("write to a .b{} register", width_of(expected.type))};
}

OperandCheck::Result OperandCheck::gate(std::string_view gate, std::string_view feature, const Operand& operand) const {
  std::optional<Unmet> unmet = check_gate(gate, feature, context_.dialect);
  if (!unmet) return std::nullopt;
  return Fault{unmet->kind, operand.name, std::move(unmet->message), std::move(unmet->help)};
}

OperandCheck::Result OperandCheck::operator()(const Operand& operand, const Expected& expected) const {
  if (operand.kind == Kind::unresolved) return std::nullopt;
  if (expected.has('!') && operand.kind != Kind::pair) return mismatch(operand, expected, "write it as `d|p`");
  if (operand.kind == Kind::pair) return pair(operand, expected);
  if (expected.has('~') && (operand.kind == Kind::reg || operand.is_literal()) &&
      (operand.kind != Kind::integer || !instruction_.form->has(".tensor")))
    return std::nullopt;
  switch (expected.shape) {
    case Shape::value: return value(operand, expected);
    case Shape::constant:
      return operand.kind == Kind::integer ? literal(operand, expected) : mismatch(operand, expected);
    case Shape::vector: return vector(operand, expected);
    case Shape::address:
    case Shape::tensor_memory: return address(operand, expected);
    case Shape::label: return label(operand, Label::Kind::code);
    case Shape::targets: return label(operand, Label::Kind::branch_targets);
    case Shape::sink: return operand.kind == Kind::sink ? Result() : mismatch(operand, expected);
    default: return image(operand, expected);
  }
}

OperandCheck::Result OperandCheck::label(const Operand& operand, Label::Kind kind) const {
  if (operand.kind == Kind::label && context_.function->labels[operand.index].kind == kind && !operand.has_offset &&
      !operand.has_selector && !operand.inverted && !operand.negated) {
    return std::nullopt;
  }
  return Fault{"operand-kind", operand.name,
               fmt::format("{} expects {} here, but found {}", quoted(instruction_.form->mnemonic),
                           kind == Label::Kind::code ? "a label in the code" : "the label of a `.branchtargets` list",
                           found(operand))};
}

OperandCheck::Result OperandCheck::pair(const Operand& operand, const Expected& expected) const {
  if (!expected.has('|') || (operand.items[0].kind == Kind::sink && operand.items[1].kind == Kind::sink)) {
    return mismatch(operand, expected);
  }
  Expected first = expected;
  first.marks = expected.has('_') ? "_" : "";
  if (Result fault = (*this)(operand.items[0], first)) return fault;
  if (expected.shape == Shape::vector) {
    if (Result fault = gate("71/60", "tex with a predicate", operand)) return fault;
  }
  const Expected predicate = {.type = Type::pred,
                              .registers = set_of(Type::pred),
                              .is_destination = true,
                              .marks = expected.type == Type::pred ? "_" : ""};
  return (*this)(operand.items[1], predicate);
}

OperandCheck::Result OperandCheck::value(const Operand& operand, const Expected& expected) const {
  if (operand.negated && !expected.has('-')) {
    return Fault{"operand-kind", operand.name, "only `vmad` can negate an operand", "use `neg`"};
  }
  if (operand.inverted && (expected.is_destination || type_of(operand) != Type::pred)) {
    return Fault{"operand-kind", operand.name, "`!` applies only to a predicate that is read"};
  }
  if (operand.kind == Kind::sink && expected.has('_')) return std::nullopt;
  const bool is_vector = operand.kind == Kind::vector || (length_of(operand) > 1 && operand.selector().empty());
  if (is_vector && expected.has('^')) return packed(operand, expected);
  // ptxas takes `{r}` where an access has no .v2, and does not count a surface's elements.
  if (operand.kind == Kind::vector && expected.has('*') &&
      (operand.items.size() == 1 || is_surface_access(instruction_)))
    return elements(operand, expected);
  // Nor does it count those given for a bfloat.
  if (operand.kind == Kind::vector && (expected.type == Type::bf16 || expected.type == Type::bf16x2))
    return elements(operand, expected);
  if (is_vector) return mismatch(operand, expected, expected.has('*') ? "add `.v2` or `.v4` to the instruction" : "");
  if (operand.kind == Kind::reg) return in_register(operand, expected);
  if (expected.is_destination) return mismatch(operand, expected);
  if (expected.has('/')) return mismatch(operand, expected, "it must be in a register");
  if (operand.is_literal()) return literal(operand, expected);
  return operand.kind == Kind::special ? special(operand, expected) : symbol(operand, expected);
}

OperandCheck::Result OperandCheck::literal(const Operand& operand, const Expected& expected) const {
  if (!takes_literal(expected.type, operand.kind)) {
    const bool lacks_point =
        operand.kind == Kind::integer && (expected.type == Type::f32 || expected.type == Type::f64);
    Fault fault = mismatch(operand, expected, lacks_point ? fmt::format("write `{}.0`", operand.value) : "");
    fault.kind = "operand-type";
    return fault;
  }
  if (operand.kind != Kind::integer || expected.values.empty() || is_allowed(operand.value, expected.values))
    return std::nullopt;
  return Fault{"operand-value", operand.name,
               fmt::format("this operand of {} must be {}, but it is {}", quoted(instruction_.form->mnemonic),
                           describe_values(expected.values), operand.value)};
}

OperandCheck::Result OperandCheck::selector(const Operand& operand, const Expected& expected, uint32_t length) const {
  const std::string_view selector = operand.selector();
  if (selector.empty() || (length > 1 && is_component(selector, length))) return std::nullopt;
  if (expected.has('.') && selects_parts(selector, instruction_.form->opcode, expected.is_destination))
    return std::nullopt;
  return Fault{
      "operand-kind", selector,
      fmt::format("{} has no part {} here", quoted(operand.name.substr(0, operand.name.find('.'))), quoted(selector)),
      length == 4   ? "its parts are .x, .y, .z and .w"
      : length == 2 ? "its parts are .x and .y"
                    : ""};
}

OperandCheck::Result OperandCheck::in_register(const Operand& operand, const Expected& expected) const {
  const Registers& declared = context_.function->declaration_of(operand.index);
  if (Result fault = selector(operand, expected, declared.vector)) return fault;
  if (operand.has_offset && expected.is_destination) return mismatch(operand, expected);
  if (expected.registers & set_of(declared.type)) return std::nullopt;
  // The sum in `r+1` has no width of its own.
  const bool is_same_kind = class_of(declared.type) == TypeClass::bits || class_of(expected.type) == TypeClass::bits ||
                            is_integer(declared.type) == is_integer(expected.type);
  if (operand.has_offset && expected.is_named_type && is_same_kind && expected.type != Type::pred) return std::nullopt;
  return wrong_type(operand, declared.type, expected);
}

OperandCheck::Result OperandCheck::special(const Operand& operand, const Expected& expected) const {
  const SpecialRegister& special = *find_special_register(operand.name);
  if (!expected.has('%') && !operand.has_offset)
    return mismatch(operand, expected, "copy it to a register with `mov` first");
  if (Result fault = selector(operand, expected, length_of(operand))) return fault;
  const bool is_legacy_read = special.legacy_width && takes_integers(expected.type) &&
                              width_of(expected.type) >= special.legacy_width &&
                              width_of(expected.type) < width_of(special.type);
  if (!is_legacy_read && !(expected.registers & set_of(special.type)))
    return wrong_type(operand, special.type, expected);
  if (context_.dialect.version >= special.version && context_.dialect.arch.sm >= special.sm) return std::nullopt;
  return gate(fmt::format("{}/{}", special.version, special.sm), operand.name, operand);
}

OperandCheck::Result OperandCheck::symbol(const Operand& operand, const Expected& expected) const {
  const Opcode opcode = instruction_.form->opcode;
  if (!operand.selector().empty()) return selector(operand, expected, 1);
  if (operand.kind == Kind::function && expected.is_named_type && expected.type != Type::bf16 &&
      expected.type != Type::bf16x2 && (opcode != Opcode::cvta || !expected.has('&'))) {
    const bool is_kernel = context_.module->functions[operand.index].is_kernel;
    return is_kernel && opcode == Opcode::mov ? gate("31/35", "mov of a kernel's address", operand) : std::nullopt;
  }
  const Variable* const variable = context_.variable_of(operand);
  if (!variable) return mismatch(operand, expected, operand.kind == Kind::address ? "load it with `ld` first" : "");
  if (variable->space == Space::reg) return std::nullopt;  // at module scope, in old PTX
  if (!takes_integers(expected.type) || (!expected.has('&') && !operand.has_offset)) {
    return mismatch(operand, expected, "load its value with `ld`, or take its address with `mov`");
  }
  if (class_of(variable->type) == TypeClass::opaque)
    return expected.type == Type::u64 || context_.dialect.version < 31 ? Result() : mismatch(operand, expected);
  if (opcode == Opcode::mov && operand.kind == Kind::local && variable->space == Space::param &&
      !context_.is_parameter(operand) && !context_.is_result(operand) && context_.dialect.version >= 14) {
    return Fault{"operand-kind", operand.name, "a .param variable that is declared for a call has no address"};
  }
  if (opcode == Opcode::mov && variable->space == Space::global && width_of(expected.type) == 32) {
    return Fault{"operand-width", operand.name, "the address of a .global variable has 64 bits", "use `mov.u64`"};
  }
  if (opcode == Opcode::mov || !expected.has('&')) return std::nullopt;
  return address_variable(operand, *variable, instruction_.form->space());
}

// `mov.b64 d, {lo, hi}`: the parts add up to the whole.
OperandCheck::Result OperandCheck::packed(const Operand& operand, const Expected& expected) const {
  const bool both_packed =
      instruction_.operands[0].kind == Kind::vector && instruction_.operands[1].kind == Kind::vector;
  Expected parts = expected;
  parts.shape = Shape::vector;
  parts.length = operand.kind == Kind::vector ? operand.items.size() : length_of(operand);
  parts.type = bits_of_width(width_of(expected.type) / parts.length);
  parts.registers = registers_for(parts.type, true, false);
  parts.marks = "%";
  if (parts.type == Type::none || parts.length == 3 || parts.length > 4 || parts.type == Type::b1 || both_packed) {
    return mismatch(operand, expected, "`mov` packs or unpacks two or four equal parts");
  }
  return vector(operand, parts);
}

OperandCheck::Result OperandCheck::vector(const Operand& operand, const Expected& expected) const {
  if (operand.kind == Kind::vector) {
    if (operand.items.size() == expected.length) return elements(operand, expected);
    Fault fault = mismatch(operand, expected);
    fault.kind = "operand-count";
    return fault;
  }
  if (length_of(operand) == expected.length && expected.length > 1 && operand.selector().empty()) {
    return operand.kind == Kind::special ? special(operand, expected) : in_register(operand, expected);
  }
  if (operand.kind == Kind::sink && expected.has('_')) return std::nullopt;
  // `mov.v2` can also copy one value to each element.
  return expected.has('&') || (expected.has('*') && instruction_.form->opcode == Opcode::sust)
             ? value(operand, expected)
             : mismatch(operand, expected);
}

// ptxas gives a vector one type, from its elements, and tests that.
OperandCheck::Result OperandCheck::elements(const Operand& vector, const Expected& expected) const {
  const Operand* typed = nullptr;
  const Operand* constant = nullptr;
  Type type = Type::none;
  for (const Operand& item : vector.items) {
    if (item.kind == Kind::unresolved) return std::nullopt;
    if (item.kind == Kind::sink && expected.is_destination) continue;
    if (item.is_literal() && !expected.is_destination) {
      if (constant && (constant->kind == Kind::integer) != (item.kind == Kind::integer))
        return mismatch(item, {.type = expected.type});
      constant = &item;
      continue;
    }
    const Type own = type_of(item);
    if (own == Type::none || item.has_offset || item.inverted || item.negated ||
        (length_of(item) > 1 && item.selector().empty())) {
      return mismatch(item, {.type = expected.type, .is_destination = expected.is_destination});
    }
    if (length_of(item) > 1 || width_of(own) != 32 || !is_video_selector(item.selector())) {
      if (Result fault = selector(item, {}, length_of(item))) return fault;
    }
    if (own == type || (own == Type::pred && (typed ? width_of(type) == 32
                                                    : width_of(expected.type) == 32 && &item != &vector.items.back())))
      continue;
    const bool clashes = typed && (width_of(own) != width_of(type) || (takes_integers(own) != takes_integers(type) &&
                                                                       (is_integer(own) || is_integer(type))));
    if (clashes) {
      const bool is_first_right = expected.registers & set_of(type);
      return wrong_type(is_first_right ? item : *typed, is_first_right ? own : type,
                        {.type = is_first_right ? type : expected.type, .is_destination = expected.is_destination});
    }
    type = typed ? bits_of_width(width_of(own)) : own;
    if (!typed) typed = &item;
  }
  if (!typed)
    return constant ? literal(*constant, expected) : mismatch(vector, expected, "one element must be a register");
  if (constant && (constant->kind == Kind::integer ? !takes_integers(type) : is_integer(type))) {
    return literal(*constant, {.type = type});
  }
  const bool is_reinterpreted = (expected.is_named_type || vector.items.size() == 1) && is_integer(type) &&
                                width_of(type) == width_of(expected.type);
  return (expected.registers & set_of(type)) || is_reinterpreted ? Result() : wrong_type(*typed, type, expected);
}

}  // namespace cuwhy::ptx
