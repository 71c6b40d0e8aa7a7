#include "plan/linear.h"

#include <algorithm>
#include <numeric>

namespace cuwhy::plan {
namespace {

int64_t wrapping(Wide value) { return static_cast<int64_t>(value); }

bool is_small(const Linear& form, int64_t factor) {
  const auto fits = [&](Wide value) { return value * factor < unbounded && value * factor > -unbounded; };
  return fits(form.constant) && std::ranges::all_of(form.terms, fits, &Term::coefficient);
}

// Adding a multiple of what is at least 0 can only raise a form, so the sum's bound holds for the form too. The
// multiples that cancel a variable are the ones worth trying.
int64_t upper_bound(Linear form, std::span<const Range> variables, std::span<const Linear> known) {
  int64_t best = range_of(form, variables).high;
  for (size_t round = 0; round < known.size() && is_small(form, 1); round++) {
    Linear improved = form;
    for (const Linear& fact : known)
      for (const auto& [variable, coefficient] : fact.terms) {
        const int64_t factor = -form.coefficient(variable) / coefficient;
        if (factor <= 0 || !is_small(fact, factor)) continue;
        Linear sum = form.plus(fact, factor);
        if (const int64_t high = range_of(sum, variables).high; high < best) {
          best = high;
          improved = std::move(sum);
        }
      }
    if (improved == form) break;
    form = std::move(improved);
  }
  return best;
}

// Takes from the ranges what `known` rules out. False if nothing is left.
bool narrow(std::span<Range> variables, std::span<const Linear> known) {
  for (const Linear& fact : known) {
    const int64_t room = range_of(fact, variables).high;
    if (room < 0) return false;
    for (const auto& [variable, coefficient] : room < unbounded ? std::span(fact.terms) : std::span<const Term>()) {
      Range& range = variables[variable];
      if (coefficient < 0) range.high = std::min(range.high, range.low - room / coefficient);
      if (coefficient > 0) range.low = std::max(range.low, range.high - room / coefficient);
    }
  }
  return true;
}

}  // namespace

Range hull(Range a, Range b) {
  return a.is_empty() ? b : b.is_empty() ? a : Range{std::min(a.low, b.low), std::max(a.high, b.high)};
}

int64_t Linear::coefficient(Variable variable) const {
  const auto term = std::ranges::find(terms, variable, &Term::variable);
  return term == terms.end() ? 0 : term->coefficient;
}

Linear Linear::plus(const Linear& other, int64_t factor) const {
  Linear sum = {wrapping(constant + Wide{other.constant} * factor), terms};
  for (const Term& term : other.terms) {
    auto place = std::ranges::lower_bound(sum.terms, term.variable, {}, &Term::variable);
    if (place == sum.terms.end() || place->variable != term.variable) place = sum.terms.insert(place, {term.variable});
    place->coefficient = wrapping(place->coefficient + Wide{term.coefficient} * factor);
    if (place->coefficient == 0) sum.terms.erase(place);
  }
  return sum;
}

Linear Linear::with(Variable variable, const Linear& value) const {
  return plus(value.minus(of(variable)), coefficient(variable));
}

Range range_of(const Linear& form, std::span<const Range> variables) {
  Wide low = form.constant, high = form.constant;
  for (const auto& [variable, coefficient] : form.terms) {
    const Wide a = Wide{coefficient} * variables[variable].low, b = Wide{coefficient} * variables[variable].high;
    low += std::min(a, b);
    high += std::max(a, b);
  }
  return {static_cast<int64_t>(std::clamp<Wide>(low, -unbounded, unbounded)),
          static_cast<int64_t>(std::clamp<Wide>(high, -unbounded, unbounded))};
}

Range range_of(const Linear& form, std::span<const Range> variables, std::span<const Linear> known) {
  std::vector<Range> narrowed(variables.begin(), variables.end());
  if (!narrow(narrowed, known)) return {0, -1};
  return {-upper_bound(form.times(-1), narrowed, known), upper_bound(form, narrowed, known)};
}

Answer can_hold(std::span<const Linear> rooms, std::span<const Range> variables) {
  BoxSearch search;
  return can_hold(rooms, variables, search);
}

Answer can_hold(std::span<const Linear> rooms, std::span<const Range> variables, BoxSearch& search) {
  std::vector<std::vector<Range>> boxes = {{variables.begin(), variables.end()}};
  for (; !boxes.empty(); search.boxes_left--) {
    if (search.boxes_left <= 0) return Answer::unknown;
    std::vector<Range> box = std::move(boxes.back());
    boxes.pop_back();
    if (!narrow(box, rooms)) continue;
    // The longest stride settles most, as the first digit of a number does.
    std::optional<Term> longest;
    bool all_hold = true;
    for (const Linear& room : rooms) {
      if (range_of(room, box).low >= 0) continue;
      all_hold = false;
      for (const auto& [variable, coefficient] : room.terms)
        if (box[variable].low < box[variable].high && (!longest || std::abs(coefficient) > longest->coefficient))
          longest = {variable, std::abs(coefficient)};
    }
    if (all_hold) {
      search.found = std::move(box);
      return Answer::yes;
    }
    if (!longest) continue;
    const Range whole = box[longest->variable];
    const int64_t middle = std::midpoint(whole.low, whole.high);
    boxes.emplace_back(box)[longest->variable].low = middle + 1;
    boxes.emplace_back(std::move(box))[longest->variable].high = middle;
  }
  return Answer::no;
}

Answer can_fall_in(const Linear& form, Range range, std::vector<Linear> rooms, std::span<const Range> variables) {
  rooms.push_back(form.plus(-range.low));
  rooms.push_back(form.times(-1).plus(range.high));
  return can_hold(rooms, variables);
}

bool may_be_in(const Linear& form, Range wanted, std::span<const Range> variables, std::span<const Linear> known) {
  // Some multiple of each coefficient must bridge what the other terms leave.
  return std::ranges::all_of(form.terms, [&](const Term& term) {
    const int64_t step = std::abs(term.coefficient);
    Linear rest = form;
    std::erase_if(rest.terms, [&](const Term& other) { return other.coefficient % step == 0; });
    const Range left = range_of(rest, variables, known);
    return floor_divided(Wide{wanted.high} - left.low, step) * step >= Wide{wanted.low} - left.high;
  });
}

std::optional<int64_t> highest_of(const Linear& form, const std::vector<Linear>& rooms,
                                  std::span<const Range> variables) {
  Range range = range_of(form, variables, rooms);
  if (can_hold(rooms, variables) != Answer::yes) return std::nullopt;
  // The bound is usually reached, so that is tried first.
  for (int64_t tried = range.high; range.low < range.high; tried = std::midpoint(range.high, range.low)) {
    const Answer answer = can_fall_in(form, {tried, range.high}, rooms, variables);
    if (answer == Answer::unknown) return std::nullopt;
    range = answer == Answer::yes ? Range{tried, range.high} : Range{range.low, tried - 1};
  }
  return range.high;
}

Wide floor_divided(Wide dividend, Wide divisor) { return dividend / divisor - (dividend % divisor < 0 ? 1 : 0); }

}  // namespace cuwhy::plan
