// The part of Decoder that finds the values behind operands.
#include <fmt/core.h>

#include "cpu/engine/decoder.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using Kind = ptx::Operand::Kind;

// Of a variable, whose whole address is its offset.
constexpr Value no_base{~0U};

bool is_wide_type(Type type) { return ptx::size_of(type) >= 8; }

bool has_short_addresses(Space space) {
  return space == Space::shared || space == Space::shared_cluster || space == Space::local;
}

const Op* frame_address(const Op* op, Warp& warp) {
  const u32 address = warp.frame->local_base + op->value;
  assign(warp, warp.at<u32>(op->ref[0]), [=](u32) { return address; });
  return op + 1;
}

const Op* parameter_address(const Op* op, Warp& warp) {
  const u64 address = warp.grid->parameter_address + op->value;
  assign(warp, warp.at<u64>(op->ref[0]), [=](u32) { return address; });
  return op + 1;
}

}  // namespace

const ptx::Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) throw Unsupported{};
  return instruction_->operands[index];
}

Value Decoder::new_value(ValueInfo info) {
  drafts_.values.push_back(info);
  return {static_cast<u32>(drafts_.values.size() - 1)};
}

Value Decoder::temporary(Type type) { return new_value({.wide = is_wide_type(type), .temporary = true}); }

Value Decoder::constant(u64 bits, Type type) {
  const bool wide = is_wide_type(type);
  if (!wide) bits = static_cast<u32>(bits);
  const auto [known, fresh] = constants_.try_emplace({bits, wide});
  if (fresh) known->second = new_value({.wide = wide, .constant = bits});
  return known->second;
}

Value Decoder::register_value(u32 index, u32 component, bool wide) {
  const auto [known, fresh] = registers_.try_emplace({index, component});
  if (fresh) known->second = new_value({.wide = wide, .register_number = index});
  return known->second;
}

Value Decoder::register_value(const ptx::Operand& operand) {
  const ptx::Registers& declared = function_.declaration_of(operand.index);
  u32 component = 0;
  if (declared.vector > 1) {
    const std::string_view selector = operand.selector();
    const size_t position = selector.size() == 2 ? std::string_view("xyzwrgba").find(selector[1]) : std::string::npos;
    if (position == std::string::npos) throw Unsupported{};
    component = position % 4;
  }
  return register_value(operand.index, component, is_wide_type(declared.type));
}

void Decoder::move(Value to, Value from, bool sign_extend) {
  if (is_wide(from) == is_wide(to)) {
    is_wide(to) ? map([](u64 a) { return a; }, to, {from}) : map([](u32 a) { return a; }, to, {from});
    drafts_.ops.back().copies = true;
    return;
  }
  if (is_wide(from)) return map([](u64 a) { return static_cast<u32>(a); }, to, {from});
  if (sign_extend) return map([](s32 a) { return s64{a}; }, to, {from});
  map([](u32 a) { return u64{a}; }, to, {from});
}

Value Decoder::resized(Value value, Type type, bool sign_extend) {
  if (is_wide(value) == is_wide_type(type)) return value;
  if (const auto bits = constant_of(value)) return constant(sign_extend ? static_cast<s32>(*bits) : *bits, type);
  const Value copy = temporary(type);
  move(copy, value, sign_extend);
  return copy;
}

Value Decoder::in(const ptx::Operand& operand, Type type) {
  switch (operand.kind) {
    case Kind::reg: {
      const Value value = resized(register_value(operand), type);
      return operand.inverted ? compute([](u32 p) { return ~p; }, {value}) : value;
    }
    case Kind::integer:
    case Kind::f32:
    case Kind::f64: return constant(literal_bits(operand, type), type);
    case Kind::special: return resized(read_special_register(*this, operand.name), type);
    case Kind::function: return constant(Program::address_of_function(operand.index), type);
    case Kind::variable:
    case Kind::local: return number(address_of(operand), type);
    case Kind::vector:
      if (operand.items.size() == 1) return in(operand.items[0], type);
      [[fallthrough]];
    default: throw Unsupported{};
  }
}

Value Decoder::out(const ptx::Operand& operand, Type type) {
  if (operand.kind == Kind::sink) return temporary(type);
  if (operand.kind == Kind::vector && operand.items.size() == 1) return out(operand.items[0], type);
  if (operand.kind != Kind::reg) throw Unsupported{};
  const Value target = register_value(operand);
  if (is_wide(target) == is_wide_type(type)) return target;
  const Value result = temporary(type);
  late_moves_.emplace_back(target, result, is_signed(type));
  return result;
}

std::pair<Value, Value> Decoder::out_pair(Type first, Type second) {
  const ptx::Operand& result = operand(0);
  if (result.kind != Kind::pair) return {out(result, first), temporary(second)};
  return {out(result.items[0], first), out(result.items[1], second)};
}

Values Decoder::elements(const ptx::Operand& operand, Type type, bool written) {
  Values values;
  if (operand.kind == Kind::vector) {
    for (const ptx::Operand& item : operand.items)
      for (const Value value : elements(item, type, written)) values.push_back(value);
    return values;
  }
  if (operand.kind == Kind::reg && operand.selector().empty()) {
    const ptx::Registers& declared = function_.declaration_of(operand.index);
    const u32 count = declared.type == Type::b128 ? 2 : declared.vector;
    if (count > 1 && is_wide_type(declared.type) != is_wide_type(type)) throw Unsupported{};
    for (u32 component = 0; count > 1 && component < count; ++component)
      values.push_back(register_value(operand.index, component, is_wide_type(declared.type)));
    if (count > 1) return values;
  }
  if (type == Type::b128 && operand.kind == Kind::sink) return {temporary(type), temporary(type)};
  return {written ? out(operand, type) : in(operand, type)};
}

Values Decoder::remaining_operands(std::span<const Type> types) {
  if (operand_count() != types.size() + 1) throw Unsupported{};
  Values values;
  for (const Type type : types) values.push_back(in(values.size() + 1, type));
  return values;
}

Address Decoder::address_of(const ptx::Operand& operand) const {
  const Program& program = kernel_.program();
  const bool own = operand.kind == Kind::local;
  const ptx::Variable& variable = (own ? function_.variables : program.module.variables)[operand.index];
  if (variable.space == Space::shared)
    return {.space = Space::shared, .base = no_base, .offset = kernel_.shared_address(variable) + operand.value};
  if (own && variables_.contains(operand.index)) {
    Address address = variables_.at(operand.index);
    address.offset += operand.value;
    return address;
  }
  if (own || program.addresses[operand.index] == 0)
    throw Unsupported{fmt::format("uses `{}`, a variable that is not defined at the top of its module", variable.name)};
  return {.space = Space::global,
          .base = no_base,
          .offset = static_cast<s64>(program.addresses[operand.index] + operand.value)};
}

Address Decoder::address(const ptx::Operand& operand, Space space) {
  if (operand.kind != Kind::address || operand.items.size() > 1) throw Unsupported{};
  Address address{.space = space, .base = no_base};
  if (!operand.items.empty()) {
    const ptx::Operand& base = operand.items[0];
    if (base.kind == Kind::variable || base.kind == Kind::local) {
      address = address_of(base);
    } else {
      address.base = in(base, has_short_addresses(space) ? Type::u32 : Type::u64);
    }
  }
  address.offset += operand.value;
  if (address.space == Space::constant) address.space = Space::global;
  if (address.space == Space::shared_cluster) address.space = Space::shared;
  if (address.kind == Address::Base::value && address.base.id == no_base.id)
    address.base = constant(0, has_short_addresses(address.space) ? Type::u32 : Type::u64);
  return address;
}

Address Decoder::computed(const Address& address) {
  if (address.kind == Address::Base::value) return address;
  const bool local = address.kind == Address::Base::frame;
  const Value base = temporary(local ? Type::u32 : Type::u64);
  emit(local ? frame_address : parameter_address, {base}).value = address.offset;
  return {.space = address.space, .base = base};
}

Value Decoder::number(const Address& address, Type type) {
  const Address place = computed(address);
  if (place.base.id == no_base.id) return constant(place.offset, type);
  const Value base = resized(place.base, type);
  if (place.offset == 0) return base;
  if (is_wide(base)) return compute([](u64 a, u64 b) { return a + b; }, {base, constant(place.offset, type)});
  return compute([](u32 a, u32 b) { return a + b; }, {base, constant(place.offset)});
}

}  // namespace cuwhy::cpu
