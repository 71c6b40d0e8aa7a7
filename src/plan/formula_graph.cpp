#include "plan/formula_graph.h"

#include <algorithm>

#include "facts/foreign.h"

namespace cuwhy::plan {
namespace {

using NodeIndex = Formulas::NodeIndex;
using Op = Formulas::Op;
using ptx::Opcode;
using ptx::Operand;
using ptx::TypeClass;
constexpr NodeIndex unknown = Formulas::unknown;

bool is_signed(ptx::Type type) { return class_of(type) == TypeClass::signed_integer; }

uint8_t integer_bits(ptx::Type type) {
  const TypeClass kind = class_of(type);
  const bool is_plain = kind == TypeClass::predicate || kind == TypeClass::bits ||
                        kind == TypeClass::unsigned_integer || kind == TypeClass::signed_integer;
  return is_plain && is_fundamental(type) && width_of(type) <= 64 ? width_of(type) : 0;
}

bool has_first_operand(Op op) { return op >= Op::extend; }
bool has_second_operand(Op op) { return op >= Op::add; }

std::optional<Op> plain_operation(Opcode opcode, bool on_conditions) {
  switch (opcode) {
    case Opcode::add: return Op::add;
    case Opcode::sub: return Op::subtract;
    case Opcode::div: return Op::divide;
    case Opcode::rem: return Op::remainder;
    case Opcode::shl: return Op::shift_left;
    case Opcode::shr: return Op::shift_right;
    case Opcode::min: return Op::minimum;
    case Opcode::max: return Op::maximum;
    case Opcode::and_: return on_conditions ? Op::both : Op::bit_and;
    case Opcode::or_: return on_conditions ? Op::any : Op::bit_or;
    case Opcode::xor_: return Op::bit_xor;
    default: return std::nullopt;
  }
}

}  // namespace

FormulaGraph::FormulaGraph(const ptx::Module& module, const ptx::Function& kernel, Formulas& formulas)
    : module_(module),
      kernel_(kernel),
      formulas_(formulas),
      lines_(module, kernel),
      definitions_(sole_definitions(kernel)) {
  formulas_.nodes.emplace_back();
}

NodeIndex FormulaGraph::make(const Formulas::Node& node) {
  const bool lacks_operand =
      (has_first_operand(node.op) && node.a == unknown) || (has_second_operand(node.op) && node.b == unknown);
  if (lacks_operand && node.op < Op::both) return unknown;
  const auto [entry, added] = known_nodes_.try_emplace(node, formulas_.nodes.size());
  if (added) formulas_.nodes.push_back(node);
  return entry->second;
}

NodeIndex FormulaGraph::both(NodeIndex a, NodeIndex b) {
  return a == always() ? b : b == always() ? a : binary(Op::both, 1, a, b);
}

NodeIndex FormulaGraph::after(int32_t loop, NodeIndex value) {
  return make({Op::after, formulas_.nodes[value].bits, false, value, unknown, loop});
}

NodeIndex FormulaGraph::choice(NodeIndex condition, NodeIndex if_true, NodeIndex if_false) {
  const uint8_t bits = formulas_.nodes[if_true == unknown ? if_false : if_true].bits;
  if (if_true == if_false) return if_true;
  return binary(Op::either, bits, binary(Op::when, bits, condition, if_true),
                binary(Op::when, bits, negation(condition), if_false));
}

NodeIndex FormulaGraph::placeholder(uint8_t bits) {
  formulas_.nodes.push_back({Op::unknown, bits});
  return formulas_.nodes.size() - 1;
}

std::optional<NodeIndex> FormulaGraph::step_of(NodeIndex placeholder, NodeIndex next, int& budget) {
  const Formulas::Node node = formulas_.nodes[next];
  if (next == placeholder) return constant(0, node.bits);
  if (--budget < 0 || (node.op != Op::add && node.op != Op::subtract)) return std::nullopt;
  // Only what was made after the placeholder can hold it.
  if (const auto step = node.a >= placeholder ? step_of(placeholder, node.a, budget) : std::nullopt)
    return binary(node.op, node.bits, *step, node.b);
  if (const auto step =
          node.op == Op::add && node.b >= placeholder ? step_of(placeholder, node.b, budget) : std::nullopt)
    return binary(Op::add, node.bits, node.a, *step);
  return std::nullopt;
}

// A step that differs between trips does not fold to a constant at a launch, and so gives no product.
void FormulaGraph::resolve_induction(NodeIndex placeholder, int32_t loop, NodeIndex first, NodeIndex next) {
  int budget = 256;
  const uint8_t bits = formulas_.nodes[placeholder].bits;
  const std::optional<NodeIndex> step = bits > 1 ? step_of(placeholder, next, budget) : std::nullopt;
  if (!step) return;
  const NodeIndex distance = binary(Op::multiply, bits, *step, make({Op::trip, 64, false, unknown, unknown, loop}));
  formulas_.nodes[placeholder] = {Op::add, bits, false, first, distance};
}

uint8_t FormulaGraph::bits_of(Register reg) const {
  const ptx::Registers& declaration = kernel_.declaration_of(reg);
  return declaration.vector == 1 ? integer_bits(declaration.type) : 0;
}

uint32_t FormulaGraph::line_of(StatementIndex at) {
  const std::vector<facts::SourceLine> lines = lines_.lines_of(at);
  const auto own = std::ranges::find_if_not(lines, facts::is_foreign_source, &facts::SourceLine::file);
  return position_in(formulas_.lines, own != lines.end() ? *own : facts::SourceLine());
}

NodeIndex FormulaGraph::operand(const Operand& operand, uint8_t bits, const ValueOf& value_of) {
  static constexpr std::array<std::string_view, 12> specials = {"%tid.x",   "%tid.y",    "%tid.z",    "%ctaid.x",
                                                                "%ctaid.y", "%ctaid.z",  "%ntid.x",   "%ntid.y",
                                                                "%ntid.z",  "%nctaid.x", "%nctaid.y", "%nctaid.z"};
  if (is_integer(operand)) return constant(bits == 1 ? -(operand.value != 0) : operand.value, bits);
  if (operand.negated || !operand.items.empty()) return unknown;
  if (operand.kind == Operand::Kind::special) {
    const auto* special = std::ranges::find(specials, operand.name);
    return special == specials.end() ? unknown : make({Op::special, bits, false, 0, 0, special - specials.begin()});
  }
  NodeIndex value = unknown;
  if (is_register(operand) && !operand.has_selector) value = value_of(operand.index);
  if (const ptx::Variable* variable = variable_named(module_, kernel_, operand)) {
    const auto base = std::ranges::find(formulas_.bases, variable->name, &Formulas::Base::variable);
    if (base != formulas_.bases.end()) value = make({Op::base, bits, false, 0, 0, base - formulas_.bases.begin()});
  }
  if (operand.inverted) return negation(value);
  return operand.value == 0 ? value : binary(Op::add, bits, value, constant(operand.value, bits));
}

NodeIndex FormulaGraph::extended(NodeIndex value, ptx::Type from, uint8_t bits) {
  if (width_of(from) == bits && formulas_.nodes[value].bits == bits) return value;
  return make({Op::extend, bits, is_signed(from), value, unknown, std::min<uint32_t>(width_of(from), bits)});
}

NodeIndex FormulaGraph::product(const ptx::Form& form, NodeIndex a, NodeIndex b) {
  const ptx::Type type = form.type();
  const uint8_t bits = integer_bits(type);
  if (form.opcode == Opcode::mul24 || form.opcode == Opcode::mad24) {
    const auto low_part = [&](NodeIndex value) {
      return make({Op::extend, bits, is_signed(type), value, unknown, 24});
    };
    return form.has(".lo") ? binary(Op::multiply, bits, low_part(a), low_part(b)) : unknown;
  }
  if (form.has(".wide"))
    return binary(Op::multiply, 2 * bits, extended(a, type, 2 * bits), extended(b, type, 2 * bits));
  return form.has(".hi") ? make({Op::multiply_high, bits, is_signed(type), a, b}) : binary(Op::multiply, bits, a, b);
}

NodeIndex FormulaGraph::comparison(StatementIndex at, const ptx::Form& form, NodeIndex a, NodeIndex b) {
  if (a == unknown || b == unknown) return unknown;
  const auto is = [&](std::string_view one, std::string_view other) { return form.has(one) || form.has(other); };
  if (is(".gt", ".hi") || is(".le", ".ls")) std::swap(a, b);
  const NodeIndex holds = make(
      {is(".eq", ".ne") ? Op::equal : Op::less, integer_bits(form.type()), is_signed(form.type()), a, b, line_of(at)});
  return form.has(".ne") || is(".ge", ".hs") || is(".le", ".ls") ? negation(holds) : holds;
}

NodeIndex FormulaGraph::arithmetic(StatementIndex at, const ptx::Instruction& instruction, const ValueOf& value_of) {
  const ptx::Form& form = *instruction.form;
  const uint8_t bits = integer_bits(form.type());
  if (bits == 0 || form.has(".sat") || form.has(".relu") || form.has(".pack")) return unknown;
  const auto input = [&](size_t index, uint8_t width) { return operand(instruction.operands[index], width, value_of); };
  if (const std::optional<Op> op = plain_operation(form.opcode, bits == 1)) {
    const bool shifts = op == Op::shift_left || op == Op::shift_right;
    if (op == Op::bit_xor && bits == 1) return choice(input(2, 1), negation(input(1, 1)), input(1, 1));
    return make({*op, bits, is_signed(form.type()), input(1, bits), input(2, shifts ? 32 : bits)});
  }
  switch (form.opcode) {
    case Opcode::mov:
    case Opcode::cvta: return input(1, bits);
    case Opcode::neg: return binary(Op::subtract, bits, constant(0, bits), input(1, bits));
    case Opcode::not_:
      return bits == 1 ? negation(input(1, 1)) : binary(Op::subtract, bits, constant(-1, bits), input(1, bits));
    case Opcode::mul:
    case Opcode::mul24: return product(form, input(1, bits), input(2, bits));
    case Opcode::mad:
    case Opcode::mad24: {
      const uint8_t wide = form.has(".wide") ? 2 * bits : bits;
      return binary(Op::add, wide, product(form, input(1, bits), input(2, bits)), input(3, wide));
    }
    case Opcode::selp: return choice(input(3, 1), input(1, bits), input(2, bits));
    case Opcode::cvt: {
      const ptx::Type from = form.types.back();
      if (integer_bits(from) == 0) return unknown;
      return extended(extended(input(1, integer_bits(from)), from, bits), form.type(),
                      bits_of(instruction.operands[0].index));
    }
    case Opcode::setp: {
      const NodeIndex holds = comparison(at, form, input(1, bits), input(2, bits));
      if (instruction.operands.size() == 3) return holds;
      return form.has(".xor") ? unknown : binary(form.has(".and") ? Op::both : Op::any, 1, holds, input(3, 1));
    }
    default: return unknown;
  }
}

NodeIndex FormulaGraph::loaded_argument(const ptx::Instruction& load, uint32_t element) {
  const Operand& address = load.operands[1];
  const uint8_t bits = integer_bits(load.form->type());
  if (address.items.empty() || bits == 0) return unknown;
  const Operand& symbol = copied_operand(definitions_, address.items[0]);
  const auto parameter = std::ranges::find(kernel_.parameters, symbol.index, &Operand::index);
  if (symbol.kind != Operand::Kind::local || !symbol.items.empty() || parameter == kernel_.parameters.end())
    return unknown;
  const Formulas::Argument argument = {static_cast<uint32_t>(parameter - kernel_.parameters.begin()),
                                       static_cast<uint32_t>(symbol.value + address.value + element * bits / 8),
                                       bits / 8U};
  const auto base = std::ranges::find(
      formulas_.bases, Formulas::Base{Formulas::Base::Kind::argument, argument.parameter, argument.offset});
  if (bits == 64 && base != formulas_.bases.end())
    return make({Op::base, bits, false, 0, 0, base - formulas_.bases.begin()});
  return make({Op::argument, bits, false, 0, 0, position_in(formulas_.arguments, argument)});
}

std::vector<std::pair<Register, NodeIndex>> FormulaGraph::results(StatementIndex at, const ValueOf& value_of) {
  const ptx::Instruction& instruction = *instruction_in(kernel_.body[at]);
  const ptx::Form& form = *instruction.form;
  std::vector<std::pair<Register, NodeIndex>> results;
  for (const Operand& target : instruction.operands.first(destination_count(instruction))) {
    const std::span parts = target.items.empty() ? std::span(&target, 1) : target.items;
    for (uint32_t element = 0; element < parts.size(); element++) {
      const uint8_t bits = is_register(parts[element]) ? bits_of(parts[element].index) : 0;
      if (bits == 0) continue;
      NodeIndex value = unknown;
      if (parts[element].has_selector) {
        value = unknown;
      } else if (form.opcode == Opcode::ld && form.space() == ptx::Space::param) {
        value = extended(loaded_argument(instruction, element), form.type(), bits);
      } else if (is_register(target)) {
        value = arithmetic(at, instruction, value_of);
      } else if (form.opcode == Opcode::mov && form.vector == 1 && integer_bits(form.type()) != 0) {
        const uint8_t whole = integer_bits(form.type());
        const NodeIndex shifted = binary(Op::shift_right, whole, operand(instruction.operands[1], whole, value_of),
                                         constant(element * bits, 32));
        value = extended(shifted, form.type(), bits);
      }
      results.emplace_back(parts[element].index, value);
    }
  }
  return results;
}

void FormulaGraph::prune() {
  std::vector<Formulas::Node> kept(1);
  std::vector<Formulas::Argument> arguments;
  std::vector<NodeIndex> moved(formulas_.nodes.size(), unknown);
  const auto keep = [&](NodeIndex index) {
    if (moved[index] == unknown && formulas_.nodes[index].op != Op::unknown) {
      moved[index] = kept.size();
      kept.push_back(formulas_.nodes[index]);
    }
    return moved[index];
  };
  for (Formulas::Loop& loop : formulas_.loops) loop = {loop.parent, keep(loop.entered), keep(loop.repeats)};
  for (Formulas::Access& access : formulas_.accesses) {
    access.address = keep(access.address);
    access.runs = keep(access.runs);
  }
  for (size_t index = 1; index < kept.size(); index++) {
    Formulas::Node node = kept[index];
    node.a = keep(node.a);
    node.b = keep(node.b);
    if (node.op == Op::argument) node.value = position_in(arguments, formulas_.arguments[node.value]);
    kept[index] = node;
  }
  formulas_.nodes = std::move(kept);
  formulas_.arguments = std::move(arguments);
}

}  // namespace cuwhy::plan
