#include "plan/derivations.h"

#include <algorithm>

namespace cuwhy::plan {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using Kind = Origin::Kind;

namespace {

// Whether `and` with this mask leaves an address an address: it clears some low bits, or a tag in the high ones.
bool keeps_address(int64_t mask, uint32_t bits) {
  const uint64_t middle = bits == 64 ? 0xFF'FFFF'0000 : 0x3'F000;
  return (mask & middle) == middle;
}

template <class Definitions, class Step>
void until_stable(const Definitions& definitions, Step changes) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const auto& definition : definitions) changed |= changes(definition);
  }
}

bool flip(std::vector<bool>& flags, Register reg, bool to) {
  const bool changed = flags[reg] != to;
  flags[reg] = to;
  return changed;
}

}  // namespace

void Deriver::run() {
  converted_.resize(function_.register_count());
  read_parameters();
  for_each_instruction(function_, [&](StatementIndex at, const Instruction& instruction) { read(at, instruction); });
  classify();
  for (const Definition& definition : definitions_)
    if (origins_.may_point_[definition.target]) origins_.derivations_.push_back(resolve(definition));
  std::ranges::stable_sort(origins_.derivations_, {}, &Derivation::statement);
}

void Deriver::read_parameters() {
  for (uint32_t index = 0; index < function_.parameters.size(); index++) {
    const Operand& parameter = function_.parameters[index];
    if (is_register(parameter) && address_bits(function_, parameter.index) == 64)
      definitions_.push_back(
          {Derivation::at_entry, parameter.index, Rule::copy, origins_.intern({Kind::parameter, index})});
  }
}

Source Deriver::input(const Operand& operand) {
  if (!is_register(operand)) return origins_.source_of_symbol(operand);
  return address_bits(function_, operand.index) != 0 ? Source{Source::Kind::carried, operand.index} : Source{};
}

Source Deriver::returned_by(StatementIndex call) {
  const Call parts = parts_of_call(*instruction_in(function_.body[call]));
  return origins_.intern({parts.is_direct() && parts.results.size() == 1 ? Kind::result : Kind::computed, call});
}

Source Deriver::loaded_from_parameter(const Operand& symbol, int64_t offset) {
  if (symbol.kind == Operand::Kind::local) {
    const auto parameter = std::ranges::find_if(function_.parameters, [&](const Operand& candidate) {
      return candidate.kind == Operand::Kind::local && candidate.index == symbol.index;
    });
    if (parameter != function_.parameters.end())
      return origins_.intern(
          {Kind::parameter, static_cast<uint32_t>(parameter - function_.parameters.begin()), offset + symbol.value});
    if (call_with_result_.contains(symbol.index) && function_.variables[symbol.index].size() == 8)
      return returned_by(call_with_result_[symbol.index]);
  }
  return origins_.intern({Kind::loaded});
}

void Deriver::read_load(StatementIndex at, const Instruction& load) {
  const Operand& destination = load.operands[0];
  const Operand& address = load.operands[1];
  int64_t offset = address.value;
  for (const Operand& element : destination.items.empty() ? std::span(&destination, 1) : destination.items) {
    if (is_register(element) && address_bits(function_, element.index) != 0) {
      Definition definition = {at, element.index, Rule::integer};
      if (address_bits(load.form->type()) == 64) {
        const bool from_parameter = load.form->space() == ptx::Space::param && !address.items.empty();
        definition.rule = Rule::copy;
        definition.a = from_parameter
                           ? loaded_from_parameter(copied_operand(origins_.definitions_, address.items[0]), offset)
                           : origins_.intern({Kind::loaded, 0, offset});
      }
      definitions_.push_back(definition);
    }
    offset += 8;
  }
}

Deriver::Definition Deriver::read_arithmetic(StatementIndex at, const Instruction& instruction) {
  const ptx::Form& form = *instruction.form;
  const std::span<const Operand> operands = instruction.operands;
  const Register target = operands[0].index;
  const uint32_t bits = address_bits(function_, target);
  const auto rule = [&](Rule rule, Source a = {}, Source b = {}) { return Definition{at, target, rule, a, b}; };
  const auto opaque = [&] {
    return bits == 64 ? rule(Rule::copy, origins_.intern({Kind::computed})) : rule(Rule::integer);
  };
  if (std::ranges::any_of(form.types, [](ptx::Type type) { return address_bits(type) == 0; }))
    return rule(Rule::integer);

  switch (form.opcode) {
    case Opcode::cvta:
      converted_[target] = true;
      if (is_register(operands[1])) converted_[operands[1].index] = true;
      return rule(Rule::copy, input(operands[1]));
    case Opcode::mov:
      return operands[1].kind == Operand::Kind::vector ? opaque() : rule(Rule::copy, input(operands[1]));
    case Opcode::cvt:
      return rule(form.types.size() == 2 && address_bits(form.types[0]) == 32 ? Rule::narrow : Rule::copy,
                  input(operands[1]));
    case Opcode::add:
      if (const Source part =
              is_integer(operands[2]) ? origins_.part_of_frame(operands[1], operands[2].value) : Source{})
        return rule(Rule::copy, part);
      return rule(Rule::sum, input(operands[1]), input(operands[2]));
    case Opcode::mad: return rule(Rule::sum, input(operands[3]));
    case Opcode::sub: return rule(Rule::difference, input(operands[1]), input(operands[2]));
    case Opcode::neg:
    case Opcode::not_: return rule(Rule::difference, {}, input(operands[1]));
    case Opcode::and_:
      if (is_integer(operands[2]) && !keeps_address(operands[2].value, bits)) return rule(Rule::integer);
      [[fallthrough]];
    case Opcode::or_:
    case Opcode::xor_: return rule(Rule::bits, input(operands[1]), input(operands[2]));
    case Opcode::selp: return {at, target, Rule::select, input(operands[1]), input(operands[2]), &operands[3]};
    case Opcode::mapa:
    case Opcode::alloca: return rule(Rule::copy, origins_.intern({Kind::unbounded}));
    case Opcode::atom: return bits == 64 ? rule(Rule::copy, origins_.intern({Kind::loaded})) : rule(Rule::integer);
    default: return rule(Rule::integer);
  }
}

void Deriver::read(StatementIndex at, const Instruction& instruction) {
  const bool is_call = instruction.form->opcode == Opcode::call;
  if (is_call)
    for (const Operand& result : parts_of_call(instruction).results)
      if (result.kind == Operand::Kind::local) call_with_result_[result.index] = at;
  if (!writes_first_operand(instruction)) return;
  if (instruction.form->opcode == Opcode::ld || instruction.form->opcode == Opcode::ldu) {
    read_load(at, instruction);
    return;
  }
  for (const Register target : registers_written(instruction)) {
    const uint32_t bits = address_bits(function_, target);
    if (bits == 0) continue;
    if (is_call && bits == 64) {
      definitions_.push_back({at, target, Rule::copy, returned_by(at)});
    } else {
      definitions_.push_back(!is_call && is_register(instruction.operands[0]) ? read_arithmetic(at, instruction)
                                                                              : Definition{at, target, Rule::integer});
    }
  }
}

bool Deriver::may_point(Source source) const {
  return source.kind == Source::Kind::carried ? origins_.may_point_[source.index] : static_cast<bool>(source);
}

bool Deriver::surely_points(Source source) const {
  if (source.kind == Source::Kind::carried) return surely_points_[source.index];
  return source && (origins_[source.index].kind == Kind::variable || origins_[source.index].kind == Kind::unbounded);
}

bool Deriver::is_distance(Source source) const {
  return source.kind == Source::Kind::carried && is_distance_[source.index];
}

void Deriver::classify() {
  // A register surely points unless some definition says otherwise, so that a pointer that steps in a loop is one.
  surely_points_.resize(converted_.size());
  for (const Definition& definition : definitions_) surely_points_[definition.target] = true;
  until_stable(definitions_, [&](const Definition& definition) {
    const bool a = surely_points(definition.a), b = surely_points(definition.b);
    const bool points = definition.rule == Rule::select       ? a && b
                        : definition.rule == Rule::difference ? a && !b
                                                              : a || b;
    const bool converts = converted_[definition.target] && origins_.definitions_[definition.target];
    return !points && !converts && flip(surely_points_, definition.target, false);
  });

  until_stable(definitions_, [&](const Definition& definition) {
    const bool points =
        definition.rule == Rule::narrow
            ? surely_points(definition.a) && may_point(definition.a)
            : may_point(definition.a) || (definition.rule != Rule::difference && may_point(definition.b));
    return points && flip(origins_.may_point_, definition.target, true);
  });

  // The distance between two pointers, added to a third, may lead from one array into another: compilers do that to
  // step through several arrays with one register.
  is_distance_.resize(converted_.size());
  until_stable(definitions_, [&](const Definition& definition) {
    const Source a = definition.a, b = definition.b;
    const bool subtracts_pointer = definition.rule == Rule::difference &&
                                   (surely_points(b) || (may_point(a) && may_point(b) && !surely_points(a)));
    const bool inherits = !surely_points_[definition.target] && (is_distance(a) || is_distance(b));
    return (subtracts_pointer || inherits) && flip(is_distance_, definition.target, true);
  });
}

Derivation Deriver::resolve(const Definition& definition) {
  const Source a = may_point(definition.a) ? definition.a : Source{},
               b = may_point(definition.b) ? definition.b : Source{};
  const auto derive = [&](Derivation::Kind kind, Source first, Source second = {}) {
    return Derivation{definition.statement, definition.target, kind, first, second, definition.predicate};
  };
  const auto copy = [&](Source source) { return derive(Derivation::Kind::copy, source); };
  const auto look_up = [&] {
    return copy(
        origins_.intern({address_bits(function_, definition.target) == 64 ? Kind::computed : Kind::all_shared}));
  };
  switch (definition.rule) {
    case Rule::integer: return copy({});
    case Rule::copy: return copy(a);
    case Rule::narrow: return copy(surely_points(a) ? a : Source{});
    case Rule::select: return derive(Derivation::Kind::select, a, b);
    case Rule::difference:
      return a && (is_distance_[definition.target] || is_distance(definition.b)) ? look_up() : copy(a);
    case Rule::sum:
    case Rule::bits: break;
  }
  if (!a && !b) return copy({});
  if (is_distance(definition.a) || is_distance(definition.b)) return look_up();
  if (!a || !b) return copy(a ? a : b);
  if (surely_points(a) != surely_points(b)) return copy(surely_points(a) ? a : b);
  return surely_points(a) || definition.rule == Rule::bits ? look_up() : derive(Derivation::Kind::either, a, b);
}

}  // namespace cuwhy::plan
