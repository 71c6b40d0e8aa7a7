// Operands in brackets: addresses, and textures, surfaces and tensors with their coordinates.
#include <fmt/core.h>

#include "ptx/validate/operands.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;
using Shape = Expected::Shape;

bool is_shared(Space space) { return space == Space::shared || space == Space::shared_cluster; }

bool can_reach(Space instruction, Space variable) {
  if (instruction == Space::generic)
    return variable != Space::constant && variable != Space::param && variable != Space::tex;
  return instruction == variable || (is_shared(instruction) && is_shared(variable));
}

}  // namespace

OperandCheck::Result OperandCheck::address(const Operand& operand, const Expected& expected) const {
  if (operand.kind != Kind::address || operand.items.size() > 1) {
    const bool lacks_brackets = operand.kind == Kind::reg || context_.variable_of(operand);
    return mismatch(operand, expected, lacks_brackets ? fmt::format("write `[{}]`", operand.name) : "");
  }
  if (instruction_.form->opcode == Opcode::fence) return std::nullopt;
  if (operand.unified) {
    if (instruction_.form->opcode != Opcode::ld ||
        (expected.space != Space::global && expected.space != Space::generic)) {
      return Fault{"operand-kind", operand.name, "only a load from global memory takes `.unified`"};
    }
    if (Result fault = gate("80/90", ".unified", operand)) return fault;
  }
  if (operand.items.empty()) {
    if (expected.space == Space::local) return std::nullopt;
    return Fault{"operand-kind", operand.name, "only .local memory can be addressed by a constant alone",
                 "put the address in a register"};
  }
  if (expected.space == Space::generic && (context_.dialect.version < 20 || context_.dialect.arch.sm < 20)) {
    if (Result fault = gate("20/20", "an access with no state space", operand)) return fault;
  }
  const Operand& base = operand.items[0];
  if (base.kind == Kind::unresolved) return std::nullopt;
  const Variable* const variable = context_.variable_of(base);
  if (!variable || expected.shape == Shape::tensor_memory) return address_register(base, expected);
  if (!base.selector().empty()) return selector(base, expected, 1);
  if (Result fault = address_variable(base, *variable, expected.space)) return fault;
  return variable->space == Space::param ? parameter_access(base) : std::nullopt;
}

OperandCheck::Result OperandCheck::address_register(const Operand& base, const Expected& expected) const {
  const bool is_register = base.kind == Kind::reg || base.kind == Kind::special;
  const Type type = is_register && length_of(base) == 1 && base.selector().empty() ? type_of(base) : Type::none;
  const TypeClass type_class = class_of(type);
  if (type_class < TypeClass::bits || type_class > TypeClass::signed_integer || type == Type::b128) {
    return Fault{"operand-type", base.name,
                 "an address needs an integer register or a variable, but this is " + found(base)};
  }
  if (expected.shape == Shape::tensor_memory) {
    return width_of(type) == 32 ? Result() : wrong_type(base, type, {.type = Type::u32});
  }
  // ptxas takes this for a sign of 32-bit code, which it no longer compiles.
  const bool is_global = expected.space == Space::global || expected.space == Space::generic;
  const bool is_reported = context_.module->address_size == 32;
  const bool is_plain_access = effect_of(instruction_) != Effect::memory && base.kind == Kind::reg;
  if (is_global && width_of(type) == 32 && is_plain_access && !is_reported)
    return wrong_type(base, type, {.type = Type::u64});
  return std::nullopt;
}

OperandCheck::Result OperandCheck::address_variable(const Operand& base, const Variable& variable, Space space) const {
  const Opcode opcode = instruction_.form->opcode;
  if (space == Space::generic && (opcode == Opcode::mbarrier || opcode == Opcode::getctarank)) space = Space::shared;
  if (variable.space == Space::reg || can_reach(space, variable.space)) return std::nullopt;
  return Fault{
      "state-space", base.name,
      fmt::format("{} works on {} memory, but {} is in {}", quoted(instruction_.form->mnemonic),
                  space == Space::generic ? "generic" : name_of(space), quoted(base.name), name_of(variable.space)),
      fmt::format("use `{}` in the instruction", name_of(variable.space))};
}

OperandCheck::Result OperandCheck::parameter_access(const Operand& base) const {
  const Opcode opcode = instruction_.form->opcode;
  const bool is_parameter = context_.is_parameter(base), is_result = context_.is_result(base);
  if (opcode == Opcode::st && is_parameter) {
    return Fault{"state-space", base.name, "the parameter " + quoted(base.name) + " cannot be written"};
  }
  if (opcode == Opcode::ld && is_result) {
    return Fault{"state-space", base.name, "the result " + quoted(base.name) + " cannot be read"};
  }
  const bool is_for_call = !is_parameter && !is_result && context_.dialect.version >= 14;
  if (!is_for_call || !instruction_.guard) return std::nullopt;
  return Fault{"operand-kind", instruction_.guard->name, "an access to a call's .param variable cannot have a guard",
               "branch around the whole call"};
}

OperandCheck::Result OperandCheck::handle(const Operand& operand, TypeSet opaque_types) const {
  if (operand.kind == Kind::unresolved) return std::nullopt;
  const Variable* const variable = context_.variable_of(operand);
  if (variable && ((opaque_types & set_of(variable->type)) || variable->space == Space::tex)) return std::nullopt;
  if (operand.kind == Kind::reg && (registers_for(Type::u64, false, false) & set_of(type_of(operand)))) {
    return gate("31/20", "a texture or surface in a register", operand);
  }
  return Fault{"operand-type", operand.name,
               fmt::format("{} expects a 64-bit handle, or a reference of its own kind, but found {}",
                           quoted(instruction_.form->mnemonic), found(operand))};
}

OperandCheck::Result OperandCheck::image(const Operand& operand, const Expected& expected) const {
  const std::span<const Operand> items = operand.items;
  const size_t least = expected.shape == Shape::handle ? 1 : 2;
  const bool has_sampler = expected.shape == Shape::texture && items.size() == 3;
  if (operand.kind != Kind::address || items.size() != least + has_sampler) return mismatch(operand, expected);
  const Opcode opcode = instruction_.form->opcode;
  if (expected.shape == Shape::tensor) {
    const Operand map = {.kind = Kind::address, .name = operand.name, .items = items.first(1)};
    const bool is_taken = context_.variable_of(items[0]) || instruction_.form->has(".prefetch");
    if (Result fault = is_taken ? Result() : address(map, {.shape = Shape::address, .space = Space::shared}))
      return fault;
  } else {
    const TypeSet opaque = opcode == Opcode::txq              ? set_of(Type::texref) | set_of(Type::samplerref)
                           : expected.shape == Shape::texture ? set_of(Type::texref)
                                                              : set_of(Type::surfref);
    if (Result fault = handle(items[0], opaque)) return fault;
    if (Result fault = has_sampler ? handle(items[1], set_of(Type::samplerref)) : Result()) return fault;
  }
  if (expected.shape == Shape::handle) return std::nullopt;
  if (expected.shape == Shape::texture && has_sampler != context_.dialect.independent_textures) {
    return Fault{"operand-count", operand.name,
                 has_sampler ? "a sampler needs `.target texmode_independent`"
                             : "`.target texmode_independent` needs a sampler here"};
  }
  const Operand& written = items.back();
  Expected coordinates = expected;
  coordinates.shape = Shape::vector;
  coordinates.is_named_type = expected.shape == Shape::texture;
  // Unused coordinates may be added up to four.
  const uint32_t length = written.kind == Kind::vector ? written.items.size() : length_of(written);
  if (expected.shape != Shape::tensor && length > expected.length && (length == 2 || length == 4))
    coordinates.length = length;
  if (written.kind != Kind::vector && length == 1 && expected.length == 1 && expected.shape != Shape::tensor) {
    coordinates.shape = Shape::value;
  }
  return (*this)(written, coordinates);
}

}  // namespace cuwhy::ptx
