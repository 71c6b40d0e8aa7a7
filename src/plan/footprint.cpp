#include "plan/footprint.h"

#include <algorithm>
#include <utility>

#include "plan/integer_forms.h"

namespace cuwhy::plan {
namespace {

using Node = Formulas::Node;
using NodeIndex = Formulas::NodeIndex;
using Op = Formulas::Op;
using Value = std::optional<Linear>;

constexpr int64_t endless_trips = int64_t{1} << 48;
constexpr size_t most_tests = 24, deepest_recursion = 200;

struct Test : Guard {
  bool is_inequation = false;            // `room` is only known not to be 0
  std::optional<Variable> unless_first;  // it need not hold where this counter is 0
};

// What is known where a condition holds.
struct Condition {
  bool is_possible = true;
  bool is_exact = true;  // the tests are also enough for it
  std::vector<Test> tests;
  std::vector<Guard> alternatives;

  static Condition decided(bool holds) { return {holds}; }
  static Condition unknown() { return {true, false}; }

  bool has(const Test& test) const {
    return std::ranges::any_of(tests, [&](const Test& own) {
      return own.room == test.room && own.is_inequation == test.is_inequation && own.unless_first == test.unless_first;
    });
  }
  std::vector<Linear> rooms() const {
    std::vector<Linear> rooms;
    for (const Test& test : tests)
      if (!test.is_inequation && !test.unless_first) rooms.push_back(test.room);
    return rooms;
  }
};

Condition both(Condition a, const Condition& b) {
  if (!a.is_possible || !b.is_possible) return Condition::decided(false);
  a.is_exact &= b.is_exact;
  if (a.alternatives.empty()) a.alternatives = b.alternatives;
  for (const Test& test : b.tests) {
    if (a.has(test)) continue;
    a.is_exact &= a.tests.size() < most_tests;
    if (a.tests.size() < most_tests) a.tests.push_back(test);
  }
  return a;
}

bool is_multiple(const Linear& form, int64_t step) {
  return std::ranges::all_of(form.terms, [&](const Term& term) { return term.coefficient % step == 0; });
}

class Evaluator {
 public:
  Evaluator(const Formulas& formulas, const LaunchInputs& inputs)
      : formulas_(formulas), inputs_(inputs), memos_(formulas.nodes.size()) {
    for (const facts::Dim3& sizes : {inputs.block, inputs.grid})
      for (const uint32_t size : sizes) forms_.add_variable({0, int64_t{size} - 1}, 0);
    for (const Formulas::Loop& loop : formulas.loops)
      forms_.add_variable({0, 0}, loop.parent < 0 ? 1 : forms_.depths[first_counter + loop.parent] + 1);
  }

  Footprint run() {
    for (const Formulas::Loop& loop : formulas_.loops) count_trips(loop);
    Footprint footprint;
    for (const Formulas::Access& access : formulas_.accesses) footprint.accesses.push_back(evaluate(access));
    footprint.variables = std::move(forms_.ranges);
    return footprint;
  }

 private:
  struct Memo {
    std::optional<Value> value;
    std::array<std::optional<Condition>, 2> conditions;  // where it is false, and true
  };
  struct Trips {
    Condition within = Condition::unknown();
    Value last;
  };

  // While a result is being worked out it counts as unknown, which ends cycles.
  template <class Result, class Compute>
  const Result& memoised(NodeIndex index, std::optional<Result>& memo, Result unknown, Compute compute) {
    if (memo) return *memo;
    memo.emplace(std::move(unknown));
    journal_.push_back(index);
    if (++recursion_ < deepest_recursion) memo.emplace(compute());
    recursion_--;
    return *memo;
  }

  const Value& value(NodeIndex index) {
    return memoised(index, memos_[index].value, Value(), [&] {
      Value result = compute_value(index, formulas_.nodes[index]);
      return result ? Value(wrapped(std::move(*result), formulas_.nodes[index].bits)) : std::nullopt;
    });
  }

  const Condition& condition(NodeIndex index, bool holds = true) {
    return memoised(index, memos_[index].conditions[holds], Condition::unknown(),
                    [&] { return compute_condition(formulas_.nodes[index], holds); });
  }

  Value compute_value(NodeIndex index, const Node& node) {
    const auto which = static_cast<uint32_t>(node.value);
    switch (node.op) {
      case Op::unknown: return std::nullopt;
      case Op::constant: return Linear{node.value};
      case Op::argument: return Linear{static_cast<int64_t>(inputs_.values[which])};
      case Op::base:
        return inputs_.values[formulas_.arguments.size() + which] != 0 ? Linear::of(first_base + which) : Linear();
      case Op::special:
        return which < 6 ? Linear::of(which) : Linear{(which < 9 ? inputs_.block : inputs_.grid)[which % 3]};
      case Op::trip: return which < trips_.size() ? Value(Linear::of(first_counter + which)) : std::nullopt;
      case Op::extend: return value(node.a) ? extend(node, wrapped(*value(node.a), which)) : std::nullopt;
      case Op::after: return value(node.a) ? Value(on_last_trip(which, *value(node.a))) : std::nullopt;
      case Op::when: return value(node.b);
      case Op::either: return either(node);
      default:
        return value(node.a) && value(node.b) ? forms_.apply(index, node, *value(node.a), *value(node.b))
                                              : std::nullopt;
    }
  }

  Value extend(const Node& node, const Linear& form) const {
    if (node.value == node.bits) return form;
    if (!has_base(form)) return forms_.exact(form, node.value, node.is_signed);
    // Only addresses in shared memory fit in 32 bits.
    const Variable base = form.terms.back().variable;
    if (formulas_.bases[base - first_base].kind < Formulas::Base::Kind::shared_variable) return std::nullopt;
    const Value offset = node.value == 32 ? forms_.exact(form.minus(Linear::of(base)), 32, true) : std::nullopt;
    return offset ? Value(offset->plus(Linear::of(base))) : std::nullopt;
  }

  // Where the last trip is not known, the counter goes on standing for it.
  Linear on_last_trip(uint32_t loop, const Linear& form) const {
    return loop < trips_.size() && trips_[loop].last ? form.with(first_counter + loop, *trips_[loop].last) : form;
  }

  // The condition of the path that a `when` or `either` stands for.
  Condition path_of(NodeIndex index) {
    const Node& node = formulas_.nodes[index];
    return node.op == Op::when ? condition(node.a) : any(path_of(node.a), path_of(node.b));
  }

  Value either(const Node& node) {
    const Condition first = path_of(node.a), second = path_of(node.b);
    if (!first.is_possible || !second.is_possible) return value(first.is_possible ? node.a : node.b);
    const Value &a = value(node.a), &b = value(node.b);
    if (!a || !b || has_base(a->minus(*b))) return std::nullopt;
    if (range_of(a->minus(*b), forms_.ranges, first.rooms()) == Range()) return b;
    return range_of(a->minus(*b), forms_.ranges, second.rooms()) == Range() ? a : std::nullopt;
  }

  bool always_holds(const Test& test) const {
    return !test.is_inequation && range_of(test.room, forms_.ranges).low >= 0;
  }

  Condition any(Condition a, const Condition& b) const {
    const auto is_certain = [&](const Condition& one) {
      return one.is_possible && one.is_exact &&
             std::ranges::all_of(one.tests, [&](const Test& test) { return always_holds(test); });
    };
    if (!b.is_possible || is_certain(a)) return a;
    if (!a.is_possible || is_certain(b)) return b;
    for (const Condition* one : {&std::as_const(a), &b})
      for (const Test& test : one->tests)
        if (!test.is_inequation && !(a.has(test) && b.has(test)) && a.alternatives.size() < most_tests)
          a.alternatives.push_back(test);
    std::erase_if(a.tests, [&](const Test& test) { return !b.has(test); });
    a.is_exact = false;
    return a;
  }

  Condition compute_condition(const Node& node, bool holds) {
    switch (node.op) {
      case Op::constant: return Condition::decided((node.value != 0) == holds);
      case Op::negation: return condition(node.a, !holds);
      case Op::both:
      case Op::any:
        return (node.op == Op::both) == holds ? both(condition(node.a, holds), condition(node.b, holds))
                                              : any(condition(node.a, holds), condition(node.b, holds));
      case Op::when: return both(condition(node.a), condition(node.b, holds));
      case Op::either: return any(condition(node.a, holds), condition(node.b, holds));
      case Op::within:
        return std::cmp_less(node.value, trips_.size()) ? trips_[node.value].within : Condition::unknown();
      case Op::after: {
        const Condition& inside = condition(node.a, holds);
        Condition result = {inside.is_possible, inside.is_exact};
        for (Test test : inside.tests) {
          test.room = on_last_trip(node.value, test.room);
          result = both(result, tested(test));
        }
        return result;
      }
      case Op::less:
      case Op::equal: return value(node.a) && value(node.b) ? compare(node, holds) : Condition::unknown();
      default: return Condition::unknown();
    }
  }

  Condition tested(Test test) const {
    const Range range = range_of(test.room, forms_.ranges);
    if (test.is_inequation && (range.low >= 0 || range.high <= 0)) {
      test.room = test.room.times(range.low >= 0 ? 1 : -1).plus(-1);
      test.is_inequation = false;
      return tested(test);
    }
    if (!test.is_inequation && (range.high < 0 || test.room.is_constant())) return Condition::decided(range.high >= 0);
    return {true, true, {std::move(test)}};
  }

  std::optional<Formulas::Argument> argument_in(NodeIndex index) const {
    const Node& node = formulas_.nodes[index];
    if (node.op == Op::extend) return argument_in(node.a);
    return node.op == Op::argument ? std::optional(formulas_.arguments[node.value]) : std::nullopt;
  }

  Condition compare(const Node& node, bool holds) {
    Linear a = *value(node.a), b = *value(node.b);
    const auto at_least_zero = [&](Linear room, bool is_inequation = false) {
      const auto limit = argument_in(node.b);
      return tested(
          {{std::move(room), static_cast<uint32_t>(node.value), limit ? limit : argument_in(node.a)}, is_inequation});
    };
    if (node.op == Op::equal) {
      const Linear difference = wrapped(a.minus(b), node.bits);
      const bool is_null_test = has_base(a) && a == Linear::of(a.terms[0].variable) && b == Linear() && node.bits == 64;
      if (is_null_test || difference.is_constant()) return Condition::decided((difference == Linear()) == holds);
      const Value gap = forms_.exact(difference, node.bits, true);
      if (!gap) return Condition::unknown();
      return holds ? both(at_least_zero(*gap), at_least_zero(gap->times(-1))) : at_least_zero(*gap, true);
    }
    if (a.is_constant() && b.is_constant())
      return Condition::decided(
          (value_of(a.constant, node.bits, node.is_signed) < value_of(b.constant, node.bits, node.is_signed)) == holds);
    // Two pointers into one array compare as their offsets do.
    const bool are_pointers = has_base(a) && node.bits == 64;
    if (are_pointers) {
      const Linear base = Linear::of(a.terms.back().variable);
      a = a.minus(base);
      b = b.minus(base);
    }
    const Value left = forms_.exact(a, node.bits, node.is_signed || are_pointers),
                right = forms_.exact(b, node.bits, node.is_signed || are_pointers);
    if (left && right) return at_least_zero(holds ? right->minus(*left).plus(-1) : left->minus(*right));
    // Compilers test `0 <= a && a < b` as one unsigned comparison.
    const Value signed_left = forms_.exact(a, node.bits, true);
    if (!holds || !signed_left || !right || right != forms_.exact(b, node.bits, true)) return Condition::unknown();
    return both(at_least_zero(*signed_left), at_least_zero(right->minus(*signed_left).plus(-1)));
  }

  // The tests that end a loop, on the assumption that its counter stays within the range that it has now.
  Condition countdown(const Formulas::Loop& loop, Variable counter, std::span<const Linear> on_entry) {
    journal_.clear();
    Condition repeats = condition(loop.repeats);
    for (const NodeIndex index : journal_) memos_[index] = {};
    const size_t dropped = std::erase_if(repeats.tests, [&](const Test& test) {
      return forms_.depth_of(test.room.with(counter, {})) >= forms_.depths[counter];
    });
    for (Test& test : repeats.tests) {
      const int64_t step = test.room.coefficient(counter);
      if (!test.is_inequation || step == 0) continue;
      // A distance that shrinks by whole steps cannot pass 0.
      const Linear distance = test.room.times(step < 0 ? 1 : -1);
      if (distance.constant % step == 0 && is_multiple(distance, step) &&
          range_of(distance.with(counter, {}), forms_.ranges, on_entry).low >= 0)
        test = {{distance.plus(-1), test.line, test.limit}};
    }
    const size_t useless = std::erase_if(
        repeats.tests, [&](const Test& test) { return test.is_inequation || test.room.coefficient(counter) > 0; });
    repeats.is_exact &= dropped + useless == 0;
    return repeats;
  }

  int64_t latest_trip(const Condition& repeats, Variable counter, std::span<const Linear> on_entry) const {
    Wide latest = repeats.is_possible ? endless_trips : 0;
    for (const Test& test : repeats.tests) {
      const int64_t room = range_of(test.room.with(counter, {}), forms_.ranges, on_entry).high;
      if (const int64_t step = -test.room.coefficient(counter); step > 0 && room < unbounded)
        latest = std::clamp<Wide>(floor_divided(room, step) + 1, 0, latest);
    }
    return latest;
  }

  // The first trip suggests how many there are. That is right if, with so many, nothing wraps and the loop still ends.
  void count_trips(const Formulas::Loop& loop) {
    const Variable counter = first_counter + trips_.size();
    const Condition entered = condition(loop.entered);
    const std::vector<Linear> on_entry = entered.rooms();
    Trips& trips = trips_.emplace_back();
    if (!entered.is_possible) return;
    const int64_t latest = latest_trip(countdown(loop, counter, on_entry), counter, on_entry);
    forms_.ranges[counter].high = latest;
    const Condition repeats = countdown(loop, counter, on_entry);
    if (latest_trip(repeats, counter, on_entry) > latest) {
      forms_.ranges[counter].high = endless_trips;
      return;
    }
    trips.within = {true, repeats.is_exact};
    if (latest == 0) trips = {Condition(), Linear()};
    if (latest == 0) return;
    for (Test test : repeats.tests) {
      const int64_t step = -test.room.coefficient(counter);
      test.room = test.room.plus(step);
      test.unless_first = counter;
      Linear first = test.room.with(counter, {});
      if (repeats.is_exact && repeats.tests.size() == 1 && step > 0 && is_multiple(first, step) &&
          range_of(first, forms_.ranges, on_entry).low >= 0) {
        first.constant /= step;
        for (Term& term : first.terms) term.coefficient /= step;
        trips.last = first;
      }
      trips.within.tests.push_back(std::move(test));
    }
  }

  bool has_only_own_counters(const Linear& form, int32_t innermost) const {
    return std::ranges::all_of(form.terms, [&](const Term& term) {
      int32_t loop = innermost;
      while (loop >= 0 && first_counter + loop != term.variable) loop = formulas_.loops[loop].parent;
      return term.variable < first_counter || loop >= 0;
    });
  }

  Footprint::Access evaluate(const Formulas::Access& access) {
    const Condition& runs = condition(access.runs);
    Footprint::Access never = {.may_run = false, .is_complete = true, .bytes = {0, -1}};
    if (!runs.is_possible) return never;
    Footprint::Access result = {.alternatives = runs.alternatives, .is_complete = runs.is_exact};
    std::vector<Linear> known = runs.rooms();
    for (Test test : runs.tests) {
      const bool is_plain = !test.is_inequation && has_only_own_counters(test.room, access.loop);
      if (!is_plain && always_holds(test)) continue;
      result.is_complete &= is_plain;
      if (test.is_inequation) continue;
      if (test.unless_first) {
        // A loop is usually entered under its own test. If not, that test is loosened until the first trip passes.
        const int64_t on_first = range_of(test.room.with(*test.unless_first, {}), forms_.ranges, known).low;
        if (on_first < 0 && range_of(test.room, forms_.ranges, known).low >= 0) continue;
        result.is_complete &= on_first >= 0;
        if (on_first <= -unbounded) continue;
        test.room.constant -= std::min<int64_t>(on_first, 0);
        known.push_back(test.room);
      }
      result.guards.push_back(std::move(test));
    }
    const Value& address = value(access.address);
    if (address)
      result.offset = forms_.exact(address->minus(Linear::of(first_base + access.base)),
                                   formulas_.nodes[access.address].bits, true);
    if (!result.offset) return result;
    result.is_complete &= has_only_own_counters(*result.offset, access.loop);
    result.bytes = range_of(*result.offset, forms_.ranges, known);
    if (result.bytes.is_empty()) return never;
    result.bytes.high += access.width - 1;
    return result;
  }

  const Formulas& formulas_;
  const LaunchInputs& inputs_;
  IntegerForms forms_;
  std::vector<Memo> memos_;
  std::vector<NodeIndex> journal_;
  std::vector<Trips> trips_;
  size_t recursion_ = 0;
};

}  // namespace

std::vector<Linear> rooms_of(std::span<const Guard> guards) {
  std::vector<Linear> rooms(guards.size());
  std::ranges::transform(guards, rooms.begin(), &Guard::room);
  return rooms;
}

LaunchInputs inputs_of(const Formulas& formulas, const facts::Dim3& grid, const facts::Dim3& block,
                       const std::function<uint64_t(uint32_t, uint32_t)>& word_at) {
  LaunchInputs inputs = {grid, block};
  inputs.values.reserve(formulas.arguments.size() + formulas.bases.size());
  for (const auto& [parameter, offset, size] : formulas.arguments)
    inputs.values.push_back(value_of(word_at(parameter, offset), 8 * size, false));
  for (const Formulas::Base& base : formulas.bases)
    inputs.values.push_back(base.kind != Formulas::Base::Kind::argument || word_at(base.parameter, base.offset) != 0);
  return inputs;
}

Footprint footprint_of(const Formulas& formulas, const LaunchInputs& inputs) {
  return Evaluator(formulas, inputs).run();
}

}  // namespace cuwhy::plan
