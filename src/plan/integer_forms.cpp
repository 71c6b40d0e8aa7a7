#include "plan/integer_forms.h"

#include <algorithm>
#include <bit>

namespace cuwhy::plan {
namespace {

using Op = Formulas::Op;

uint64_t ones_up_to(uint64_t value) { return value == 0 ? 0 : ~uint64_t{0} >> std::countl_zero(value); }

uint32_t shift_count(const Formulas::Node& node, int64_t count) {
  return std::min<uint32_t>(static_cast<uint32_t>(count), node.bits);
}

std::optional<Wide> folded(const Formulas::Node& node, int64_t first, int64_t second) {
  const Wide a = value_of(first, node.bits, node.is_signed), b = value_of(second, node.bits, node.is_signed);
  switch (node.op) {
    case Op::multiply_high: return static_cast<unsigned __int128>(a) * b >> node.bits;
    case Op::divide: return b == 0 ? std::nullopt : std::optional(a / b);
    case Op::remainder: return b <= 0 || a < 0 ? std::nullopt : std::optional(a % b);
    case Op::shift_right: return a >> shift_count(node, second);
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    default: return std::nullopt;
  }
}

}  // namespace

Wide value_of(int64_t constant, uint32_t bits, bool is_signed) {
  const uint64_t top = static_cast<uint64_t>(constant) << (64 - bits);
  return is_signed ? Wide{static_cast<int64_t>(top) >> (64 - bits)} : Wide{top >> (64 - bits)};
}

Linear wrapped(Linear form, uint32_t bits) {
  form.constant = value_of(form.constant, bits, true);
  for (Term& term : form.terms) term.coefficient = value_of(term.coefficient, bits, true);
  std::erase_if(form.terms, [](const Term& term) { return term.coefficient == 0; });
  return form;
}

Variable IntegerForms::add_variable(Range range, uint32_t depth) {
  ranges.push_back(range);
  depths.push_back(depth);
  return ranges.size() - 1;
}

uint32_t IntegerForms::depth_of(const Linear& form) const {
  uint32_t depth = 0;
  for (const Term& term : form.terms) depth = std::max(depth, depths[term.variable]);
  return depth;
}

std::optional<Linear> IntegerForms::exact(const Linear& form, uint32_t bits, bool is_signed) const {
  if (has_base(form)) return std::nullopt;
  const Range range = range_of(form, ranges);
  const Wide period = Wide{1} << bits, least = is_signed ? -period / 2 : 0;
  const Wide shift = -floor_divided(range.low - least, period) * period;
  if (range.low <= -unbounded || range.high + shift >= std::min<Wide>(least + period, unbounded)) return std::nullopt;
  return form.plus(shift);
}

Linear IntegerForms::somewhere_in(Range range) {
  const auto [entry, added] = variable_of_node_.try_emplace(node_, ranges.size());
  if (added) add_variable(range, depth_);
  ranges[entry->second] = range;
  depths[entry->second] = depth_;
  return Linear::of(entry->second);
}

// It is linear if the terms that are no multiples of the divisor stay between two that are.
std::optional<IntegerForms::Division> IntegerForms::divided(const Linear& form, int64_t divisor) const {
  Division parts = {{}, {form.constant}};
  for (const Term& term : form.terms) {
    if (term.coefficient % divisor == 0) parts.quotient.terms.push_back({term.variable, term.coefficient / divisor});
    if (term.coefficient % divisor != 0) parts.remainder.terms.push_back(term);
  }
  const Range rest = range_of(parts.remainder, ranges);
  parts.quotient.constant = floor_divided(rest.low, divisor);
  if (rest.low <= -unbounded || rest.high >= unbounded || floor_divided(rest.high, divisor) != parts.quotient.constant)
    return std::nullopt;
  parts.remainder.constant -= parts.quotient.constant * divisor;
  return parts;
}

// For a form that is never negative.
std::optional<uint64_t> IntegerForms::possible_bits(const Linear& form) const {
  const Range range = range_of(form, ranges);
  if (range.low < 0 || range.high >= unbounded) return std::nullopt;
  uint64_t bits = form.constant, factors = form.constant;
  bool may_carry = form.constant < 0;
  for (const Term& term : form.terms) {
    const Range part = range_of({0, {term}}, ranges);
    const uint64_t own = ones_up_to(part.high) & ~uint64_t{0} << std::countr_zero<uint64_t>(term.coefficient);
    may_carry |= part.low < 0 || (own & bits) != 0;
    bits |= own;
    factors |= term.coefficient;
  }
  return may_carry ? ones_up_to(range.high) & ~uint64_t{0} << std::countr_zero(factors) : bits;
}

std::optional<Linear> IntegerForms::divide(const Formulas::Node& node, const Linear& a, Wide divisor) {
  if (divisor <= 0 || divisor >= unbounded) return std::nullopt;
  const std::optional<Linear> dividend = exact(a, node.bits, node.is_signed);
  if (!dividend && node.bits > 32 && node.op != Op::remainder) {
    // Nothing bounds it but its use, as in the count of an unrolled loop, of which only the low bits are taken.
    return !node.is_signed && divisor >= 8 ? std::optional(somewhere_in({0, static_cast<int64_t>(~0ULL / divisor)}))
                                           : std::nullopt;
  }
  const Wide least = node.is_signed ? -(Wide{1} << (node.bits - 1)) : 0;
  const Range known = dividend ? range_of(*dividend, ranges) : Range();
  const Wide low = dividend ? known.low : least, high = dividend ? known.high : least + (Wide{1} << node.bits) - 1;
  const bool rounds_down = low >= 0 || node.op == Op::shift_right;
  if (const std::optional<Division> parts = dividend && rounds_down ? divided(*dividend, divisor) : std::nullopt)
    return node.op == Op::remainder ? parts->remainder : parts->quotient;
  const auto most = static_cast<int64_t>(divisor - 1);
  if (node.op == Op::remainder) return somewhere_in({low >= 0 ? 0 : -most, most});
  return somewhere_in({static_cast<int64_t>(floor_divided(low, divisor)),
                       static_cast<int64_t>(rounds_down ? floor_divided(high, divisor) : high / divisor)});
}

std::optional<Linear> IntegerForms::mask(const Linear& a, int64_t mask) {
  if (mask == 0) return Linear();
  const uint64_t lowest = uint64_t{1} << std::countr_zero<uint64_t>(mask), past = mask + lowest;
  const bool is_one_run = lowest < unbounded && (past == 0 || (std::has_single_bit(past) && past < unbounded));
  if (is_one_run) {
    const std::optional<Division> below = divided(a, lowest), upto = past == 0 ? Division{{}, a} : divided(a, past);
    if (below && upto) return upto->remainder.minus(below->remainder);
    if (past == 0) return a.minus(somewhere_in({0, static_cast<int64_t>(lowest - 1)}));
  }
  if (mask < 0 || mask >= unbounded) return std::nullopt;
  return somewhere_in({0, static_cast<int64_t>(mask / lowest)}).times(lowest);
}

std::optional<Linear> IntegerForms::on_exact_values(const Formulas::Node& node, const Linear& a, const Linear& b) {
  const Range first = range_of(a, ranges), second = range_of(b, ranges), excess = range_of(a.minus(b), ranges);
  switch (node.op) {
    case Op::minimum:
      if (excess.high <= 0 || excess.low >= 0) return excess.high <= 0 ? a : b;
      return somewhere_in({std::min(first.low, second.low), std::min(first.high, second.high)});
    case Op::maximum:
      if (excess.high <= 0 || excess.low >= 0) return excess.high <= 0 ? b : a;
      return somewhere_in({std::max(first.low, second.low), std::max(first.high, second.high)});
    case Op::multiply_high:
      if (first.low < 0 || !b.is_constant()) return std::nullopt;
      return somewhere_in(
          {static_cast<int64_t>(Wide{b.constant < 0 ? first.high : first.low} * b.constant >> node.bits),
           static_cast<int64_t>(Wide{b.constant < 0 ? first.low : first.high} * b.constant >> node.bits)});
    default: {
      const std::optional<uint64_t> ones = possible_bits(a), others = possible_bits(b);
      if (!ones || !others) return std::nullopt;
      return (*ones & *others) == 0 ? a.plus(b) : somewhere_in({0, static_cast<int64_t>(*ones | *others)});
    }
  }
}

std::optional<Linear> IntegerForms::apply(Formulas::NodeIndex index, const Formulas::Node& node, const Linear& a,
                                          const Linear& b) {
  switch (node.op) {
    case Op::add: return a.plus(b);
    case Op::subtract: return a.minus(b);
    case Op::multiply:
      if (!a.is_constant() && !b.is_constant()) return std::nullopt;
      return a.is_constant() ? b.times(a.constant) : a.times(b.constant);
    case Op::shift_left:
      if (!b.is_constant()) return std::nullopt;
      return a.times(static_cast<int64_t>(Wide{1} << shift_count(node, b.constant)));
    default: break;
  }
  if (a.is_constant() && b.is_constant()) {
    const std::optional<Wide> result = folded(node, a.constant, b.constant);
    return result ? std::optional(Linear{static_cast<int64_t>(*result)}) : std::nullopt;
  }
  if (has_base(a) || has_base(b)) return std::nullopt;
  node_ = index;
  depth_ = std::max(depth_of(a), depth_of(b));
  switch (node.op) {
    case Op::divide:
    case Op::remainder:
      return b.is_constant() ? divide(node, a, value_of(b.constant, node.bits, node.is_signed)) : std::nullopt;
    case Op::shift_right:
      return b.is_constant() ? divide(node, a, Wide{1} << shift_count(node, b.constant)) : std::nullopt;
    case Op::bit_and:
      return b.is_constant() ? mask(a, b.constant) : a.is_constant() ? mask(b, a.constant) : std::nullopt;
    default: {
      const auto first = exact(a, node.bits, node.is_signed), second = exact(b, node.bits, node.is_signed);
      return first && second ? on_exact_values(node, *first, *second) : std::nullopt;
    }
  }
}

}  // namespace cuwhy::plan
