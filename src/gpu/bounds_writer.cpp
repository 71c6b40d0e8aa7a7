#include "gpu/bounds_writer.h"

#include <algorithm>

#include "gpu/abi.h"

namespace cuwhy::gpu {

using plan::Derivation;
using plan::Origin;
using plan::Source;
using ptx::Space;
using ptx::Type;

namespace {

// A pointer that is loaded again and again mostly stays in one array, so the last answers are kept, one for each
// member offset that pointers are loaded from. Each takes four registers.
constexpr uint32_t remembered_lookups = 3;

BoundsValues literal(int64_t low, int64_t high) { return {fmt::to_string(low), fmt::to_string(high)}; }

}  // namespace

std::vector<std::string> BoundsWriter::added_parameters() const {
  const size_t pointers = plan_.bounded_parameters.size();
  if (plan_.function.is_kernel)
    return {fmt::format(".param .align 8 .b8 {}[{}]", launch_parameter,
                        sizeof(LaunchHeader) + (kernel_takes_bounds_ ? pointers * sizeof(Bounds) : 0))};
  if (!plan_.extended) return {};
  std::vector<std::string> added = {".param .b64 cuwhy_table", ".param .b32 cuwhy_serial", ".param .b32 cuwhy_caller"};
  for (size_t word = 0; word < 2 * pointers; word++) added.push_back(fmt::format(".param .b64 cuwhy_bound{}", word));
  return added;
}

void BoundsWriter::enter() {
  const auto receive = [&](Type type, const std::string& name) {
    return out_.compute(type, fmt::format("ld.param{}", name_of(type)), "[" + name + "]");
  };
  if (plan_.extended)
    received_ = {receive(Type::b64, "cuwhy_table"), receive(Type::b32, "cuwhy_serial"),
                 receive(Type::b32, "cuwhy_caller")};
  for (uint32_t index = 0;
       index < plan_.bounded_parameters.size() && !(plan_.function.is_kernel && kernel_takes_bounds_); index++) {
    const uint32_t origin = plan_.bounded_parameters[index];
    BoundsValues& bounds = held_[{Source::Kind::origin, origin}];
    if (plan_.extended) {
      bounds = {receive(Type::b64, fmt::format("cuwhy_bound{}", 2 * index)),
                receive(Type::b64, fmt::format("cuwhy_bound{}", 2 * index + 1))};
      continue;
    }
    const Value pointer = argument(plan_.origins[origin]);
    bounds = found(pointer);
    if (const auto alignment = plan_.argument_alignments.find(origin); alignment != plan_.argument_alignments.end()) {
      const Value odd = out_.compute(Type::pred, "setp.ne.s64",
                                     out_.compute(Type::b64, "and.b64", pointer, alignment->second - 1), 0);
      assign(bounds, literal(unknown_low, unknown_high), "@" + odd + " ");
    }
  }
  std::map<int64_t, uint32_t> slot_of_member;
  for (const Derivation& derivation : plan_.origins.derivations()) {
    if (!plan_.origins.looks_up(derivation) || !plan_.origins.is_required(derivation.a)) continue;
    const int64_t member = plan_.origins[derivation.a.index].offset;
    const uint32_t slot = slot_of_member.try_emplace(member, slot_of_member.size() % remembered_lookups).first->second;
    last_found_of_origin_[derivation.a.index] = slot;
    if (slot == last_found_.size())
      last_found_.push_back(
          {out_.compute(Type::b64, "mov.b64", unknown_low), out_.compute(Type::b64, "mov.b64", unknown_high)});
  }
  for (const Derivation& derivation : plan_.origins.required_derivations(Derivation::at_entry)) derive(derivation, "");
}

Value BoundsWriter::argument(const Origin& origin) {
  const ptx::Operand& parameter = plan_.function.parameters[origin.index];
  if (plan::is_register(parameter)) return out_.name_of(parameter);
  return out_.compute(Type::b64, "ld.param.b64", fmt::format("[{}+{}]", out_.name_of(parameter), origin.offset));
}

LaunchValues BoundsWriter::launch() {
  if (plan_.extended) return received_;
  if (!plan_.function.is_kernel) return {out_.link_word(link_current_table), "0", "0"};
  return {
      out_.compute(Type::b64, "ld.param.b64", fmt::format("[{}+{}]", launch_parameter, offsetof(LaunchHeader, table))),
      out_.compute(Type::b32, "ld.param.b32", fmt::format("[{}+{}]", launch_parameter, offsetof(LaunchHeader, serial))),
      "0"};
}

BoundsValues& BoundsWriter::held(Source source) {
  const auto [entry, added] = held_.try_emplace(source);
  if (added) entry->second = {out_.new_register(Type::b64), out_.new_register(Type::b64)};
  return entry->second;
}

BoundsValues BoundsWriter::loaded(std::string_view parameter, uint32_t offset) {
  const auto word = [&](uint32_t at) {
    return out_.compute(Type::b64, "ld.param.b64", fmt::format("[{}+{}]", parameter, at));
  };
  return {word(offset), word(offset + 8)};
}

Value BoundsWriter::in_window(Space space, const Value& address) {
  const Value start = space == Space::constant ? fmt::to_string(constant_window)
                                               : out_.compute(Type::b64, fmt::format("cvta{}.u64", name_of(space)),
                                                              out_.compute(Type::b64, "mov.b64", 0));
  return out_.compute(Type::b64, "add.s64", out_.compute(Type::b64, "cvt.s64.s32", address), start);
}

Value BoundsWriter::size_of(const Origin& variable) {
  return plan::is_dynamic_shared(*variable.variable) ? out_.compute(Type::b32, "mov.u32", "%dynamic_smem_size")
                                                     : fmt::to_string(variable.size);
}

Value BoundsWriter::end_of_shared() {
  return out_.compute(Type::b32, "add.s32", out_.compute(Type::b32, "mov.u32", "cuwhy_shared_end"),
                      out_.compute(Type::b32, "mov.u32", "%dynamic_smem_size"));
}

BoundsValues BoundsWriter::of_variable(const Origin& origin) {
  const Space space = linking_.placed(origin.variable->space);
  const Value start = space == Space::global ? out_.value(origin.symbol) : in_window(space, out_.narrow(origin.symbol));
  const Value low = out_.plus(start, origin.offset);
  if (!plan::is_dynamic_shared(*origin.variable)) return {low, out_.plus(low, static_cast<int64_t>(origin.size))};
  return {low, out_.compute(Type::b64, "add.s64", low, out_.compute(Type::b64, "cvt.u64.u32", size_of(origin)))};
}

// What never changes is worked out where it is used, so that the compiler need not keep it in registers.
BoundsValues BoundsWriter::of(Source source) {
  if (!source) return literal(unknown_low, unknown_high);
  const Origin* origin = plan_.origins.fixed_origin(source);
  if (!origin || held_.contains(source)) return held(source);
  switch (origin->kind) {
    case Origin::Kind::variable: return of_variable(*origin);
    case Origin::Kind::all_shared: return {in_window(Space::shared, "0"), in_window(Space::shared, end_of_shared())};
    case Origin::Kind::parameter: {
      const auto position =
          std::ranges::find(plan_.bounded_parameters, source.index) - plan_.bounded_parameters.begin();
      return loaded(launch_parameter, sizeof(LaunchHeader) + position * sizeof(Bounds));
    }
    default: return literal(-far_away, far_away);
  }
}

BoundsValues BoundsWriter::found(const Value& address) {
  const std::vector<Value> words = out_.call("cuwhy_find", {{Type::b64, address}, {Type::b64, launch().table}}, 2);
  return {words[0], words[1]};
}

void BoundsWriter::assign(const BoundsValues& to, const BoundsValues& from, std::string_view guard) {
  if (to.low != from.low)
    out_.line("{0}mov.b64 {1}, {2}; {0}mov.b64 {3}, {4};", guard, to.low, from.low, to.high, from.high);
}

void BoundsWriter::derive(const Derivation& derivation, std::string_view guard) {
  const BoundsValues target = held({Source::Kind::carried, derivation.target});
  if (derivation.a.kind == Source::Kind::origin && plan_.origins[derivation.a.index].kind == Origin::Kind::result) {
    const auto returned = results_.find(plan_.origins[derivation.a.index].index);
    assign(target,
           returned != results_.end()
               ? loaded(returned->second, 8)
               : found(out_.name_of({.kind = ptx::Operand::Kind::reg, .index = derivation.target})),
           guard);
    return;
  }
  BoundsValues bounds = of(derivation.a);
  if (derivation.kind != Derivation::Kind::copy) {
    const BoundsValues other = of(derivation.b);
    const Value first = derivation.predicate ? out_.holds(*derivation.predicate)
                                             : out_.compute(Type::pred, "setp.ne.s64", bounds.high, unknown_high);
    bounds = {out_.compute(Type::b64, "selp.b64", bounds.low, other.low, first),
              out_.compute(Type::b64, "selp.b64", bounds.high, other.high, first)};
  }
  assign(target, bounds, guard);
}

void BoundsWriter::derive(plan::StatementIndex statement) {
  for (const Derivation& derivation : plan_.origins.required_derivations(statement))
    if (!plan_.origins.looks_up(derivation))
      derive(derivation, out_.guard_prefix(*plan::instruction_in(plan_.function.body[statement])));
}

void BoundsWriter::look_up(plan::StatementIndex statement) {
  const ptx::Instruction& instruction = *plan::instruction_in(plan_.function.body[statement]);
  for (const Derivation& derivation : plan_.origins.required_derivations(statement)) {
    if (!plan_.origins.looks_up(derivation)) continue;
    const Value pointer = out_.name_of({.kind = ptx::Operand::Kind::reg, .index = derivation.target});
    const BoundsValues& last = last_found_[last_found_of_origin_[derivation.a.index]];
    const std::string known = out_.new_label();
    Value hit = out_.compute(Type::pred, "setp.lt.and.s64", pointer, last.high,
                             out_.compute(Type::pred, "setp.ge.s64", pointer, last.low));
    if (instruction.guard) hit = out_.compute(Type::pred, "or.pred", hit, out_.holds(*instruction.guard, false));
    out_.line("@{} bra {};", hit, known);
    assign(last, found(pointer));
    out_.line("{}:", known);
    assign(held({Source::Kind::carried, derivation.target}), last, out_.guard_prefix(instruction));
  }
}

}  // namespace cuwhy::gpu
