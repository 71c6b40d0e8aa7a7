// Turns a PTX function into ops. Each family of instructions, under instructions/, describes its own with this class.
// Whatever it cannot describe it throws as Unsupported; so does a modifier that it did not take. The instruction then
// becomes an op that reports this, should it ever run.
#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <tuple>

#include "cpu/engine/drafts.h"
#include "cpu/engine/lanes.h"
#include "cpu/engine/program.h"

namespace cuwhy::cpu {

using ptx::Space;
using ptx::Type;
using Values = std::vector<Value>;

std::unique_ptr<Routine> decode(Kernel& kernel, u32 function);

template <class T>
constexpr Type type_for() {
  if (std::is_same_v<T, bool>) return Type::pred;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
  constexpr std::array unsigned_types{Type::u8, Type::u16, Type::u32, Type::u64};
  constexpr std::array signed_types{Type::s8, Type::s16, Type::s32, Type::s64};
  return (std::is_signed_v<T> ? signed_types : unsigned_types)[std::countr_zero(sizeof(T))];
}

constexpr bool is_signed(Type type) {
  return (type >= Type::s8 && type <= Type::s64) || type == Type::s2 || type == Type::s4;
}
constexpr bool is_integer(Type type) { return type >= Type::b8 && type <= Type::s64 && type != Type::b128; }

// The unsigned type of the same size.
Type as_unsigned(Type type);
u32 bits_in(Type type);

// Calls `visit` with a value of whichever T stands for `type`. A .b type counts as unsigned.
template <class... T, class Visit>
void with_type(Type type, Visit visit) {
  if (is_integer(type) && !is_signed(type)) type = as_unsigned(type);
  if (!((type == type_for<T>() && (visit(T{}), true)) || ...)) throw Unsupported{};
}

template <class Visit>
void with_integer(Type type, Visit visit) {
  with_type<u16, s16, u32, s32, u64, s64>(type, visit);
}

// For what needs only the width of the register.
template <class Visit>
void with_width(Type type, Visit visit) {
  with_type<u32, u64>(ptx::size_of(type) == 8 ? Type::u64 : Type::u32, visit);
}

// Where a memory operand points.
struct Address {
  enum class Base {
    value,       // `base` + `offset`, in `space`
    frame,       // `offset` into this call's local memory
    parameters,  // `offset` into the kernel's parameters
  };
  Base kind = Base::value;
  Space space = Space::generic;
  Value base;  // 32 bits for shared and local memory, else 64
  s64 offset = 0;
};

class Decoder {
 public:
  Decoder(Kernel& kernel, u32 function);
  std::unique_ptr<Routine> run();

  Kernel& kernel() const { return kernel_; }
  const ptx::Function& function() const { return function_; }

  // The instruction.
  const ptx::Form& form() const { return *instruction_->form; }
  ptx::Opcode opcode() const { return form().opcode; }
  Type type(size_t index = 0) const { return index < form().types.size() ? form().types[index] : Type::none; }
  size_t operand_count() const { return instruction_->operands.size(); }
  const ptx::Operand& operand(size_t index) const;
  bool is_added() const;  // by the checking layer
  bool take(std::string_view modifier);
  // The position in `choices` of the first that is there.
  std::optional<u32> take_any(std::initializer_list<std::string_view> choices);
  u32 take_one(std::initializer_list<std::string_view> choices);
  // Takes those that start so, and that change nothing here: cache hints, scopes.
  void ignore(std::initializer_list<std::string_view> prefixes);

  // Its operands. A register that is wider than `type` is converted.
  Value in(size_t index, Type type) { return in(operand(index), type); }
  Value in(const ptx::Operand& operand, Type type);
  Value out(size_t index, Type type) { return out(operand(index), type); }
  Value out(const ptx::Operand& operand, Type type);
  // The elements of a vector, or just the operand. A .b128 gives two.
  Values ins(const ptx::Operand& operand, Type type) { return elements(operand, type, false); }
  Values outs(const ptx::Operand& operand, Type type) { return elements(operand, type, true); }
  // The two sides of `a|b`; the second is a temporary if there is no bar.
  std::pair<Value, Value> out_pair(Type first, Type second);
  Address address(const ptx::Operand& operand, Space space);
  Address address_of(const ptx::Operand& variable) const;
  // The same place with kind `value`.
  Address computed(const Address& address);
  // The address as a number, in its own space.
  Value number(const Address& address, Type type);
  Value carry() { return register_value(function_.register_count(), 0, false); }

  Value temporary(Type type);
  Value constant(u64 bits, Type type = Type::u32);
  bool is_wide(Value value) const { return drafts_.values[value.id].wide; }
  std::optional<u64> constant_of(Value value) const { return drafts_.values[value.id].constant; }
  // A copy at the width of `type`.
  Value resized(Value value, Type type, bool sign_extend = false);
  void move(Value to, Value from, bool sign_extend = false);
  LocalSlot allocate_local(u64 size, u32 alignment);
  u32 local_bytes() const { return routine_->local_bytes; }

  Op& emit(Handler handler, const Values& results = {}, const Values& sources = {});
  // Says that the latest op cannot fail, and that its one result follows from its sources and the launch.
  void note_pure() { drafts_.ops.back().pure = true; }
  // Says what memory the latest op touches.
  void note_memory_use(const MemoryOperand* operand, Value base, u32 size, bool polls);
  template <class T>
  const T* keep(T data) {
    auto kept = std::make_shared<T>(std::move(data));
    routine_->data.push_back(kept);
    return kept.get();
  }

  // result = f(sources...), lane by lane.
  template <Style style = Style::vector, class F>
  void map(F f, Value result, const Values& sources) {
    static constexpr char nothing = 0;
    const void* data = &nothing;
    if constexpr (!std::is_empty_v<F>) data = keep(f);
    emit_lane_op(LaneFunction<F>::template run<style>, data, result, sources,
                 type_for<typename LaneFunction<F>::Result>(), argument_types<F>());
  }
  template <Style style = Style::vector, class F>
  Value compute(F f, const Values& sources) {
    const Value result = temporary(type_for<typename LaneFunction<F>::Result>());
    map<style>(f, result, sources);
    return result;
  }
  // The whole instruction: operand 0 = f(the others), read as f's types.
  template <Style style = Style::vector, class F>
  void apply(F f) {
    const Values sources = remaining_operands(argument_types<F>());
    map<style>(f, out(0, type_for<typename LaneFunction<F>::Result>()), sources);
  }

  // Control flow.
  u32 new_label();
  void place_label(u32 label) { drafts_.labels[label] = drafts_.ops.size(); }
  u32 label(const ptx::Operand& operand) const;
  void jump(u32 label);
  void jump_if(Value predicate, bool inverted, u32 label);
  void end_path() { drafts_.ops.back().falls_through = false; }
  void leave();
  const ptx::Operand* guard() const { return instruction_->guard; }
  Value guard_register();

 private:
  template <class F>
  static std::span<const Type> argument_types() {
    static constexpr auto types = std::apply(
        [](auto... argument) { return std::array<Type, sizeof...(argument)>{type_for<decltype(argument)>()...}; },
        typename LaneFunction<F>::Arguments{});
    return types;
  }
  void emit_lane_op(Handler handler, const void* data, Value result, const Values& sources, Type result_type,
                    std::span<const Type> source_types);
  Values remaining_operands(std::span<const Type> types);
  Values elements(const ptx::Operand& operand, Type type, bool written);
  Value new_value(ValueInfo info);
  Value register_value(u32 index, u32 component, bool wide);
  Value register_value(const ptx::Operand& operand);

  void bind_parameters();
  LocalSlot bind(const ptx::Operand& formal);
  Type register_type(const ptx::Operand& operand) const { return function_.declaration_of(operand.index).type; }
  void declare(u32 variable);
  void decode_statement(const ptx::Statement& statement);
  void decode_guarded();
  void decode_unguarded();

  Kernel& kernel_;
  const ptx::Function& function_;
  std::unique_ptr<Routine> routine_;
  Drafts drafts_;
  std::map<std::pair<u32, u32>, Value> registers_;
  std::map<std::pair<u64, bool>, Value> constants_;
  std::map<u32, Address> variables_;  // the function's own, outside shared memory
  u32 local_top_ = 0;
  std::vector<u32> scopes_;

  const ptx::Instruction* instruction_ = nullptr;
  u32 statement_ = 0;
  std::vector<std::string_view> untaken_;
  std::vector<std::tuple<Value, Value, bool>> late_moves_;  // to results of another width
};

}  // namespace cuwhy::cpu
