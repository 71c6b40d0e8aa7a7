#include "causes/index_overflow.h"

#include <fmt/format.h>

#include "plan/integer_forms.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using plan::Formulas;
using Op = Formulas::Op;
using Value = std::optional<int64_t>;

constexpr int deepest_recursion = 200;

// One thread's values, with every base at address 0.
class ThreadValues {
 public:
  struct Manner {
    bool is_wide = false, on_last_trips = false;
  };
  ThreadValues(const IndexedLaunch& launch, const facts::Threads& threads, Manner manner)
      : launch_(launch), threads_(threads), manner_(manner) {}

  Value of(Formulas::NodeIndex index, int depth = 0) {
    const auto [entry, is_new] = values_.try_emplace(index);
    const Formulas::Node& node = launch_.formulas.nodes[index];
    if (!is_new || depth == deepest_recursion) return entry->second;
    const Value value = compute(node, depth + 1);
    const bool stays_wide = manner_.is_wide && node.bits == 32 && node.op >= Op::extend;
    return entry->second = value && !stays_wide ? Value(plan::value_of(*value, node.bits, true)) : value;
  }

  // The first sum or product of positive numbers that an int could not hold.
  std::string overflow;

 private:
  Value compute(const Formulas::Node& node, int depth) {
    switch (node.op) {
      case Op::constant: return node.value;
      case Op::argument: return launch_.inputs.values[node.value];
      case Op::base: return 0;
      case Op::special:
        return std::array{threads_.first_thread, threads_.first_block, launch_.inputs.block,
                          launch_.inputs.grid}[node.value / 3][node.value % 3];
      case Op::trip:
        return manner_.on_last_trips ? launch_.footprint.variables[plan::first_counter + node.value].high : 0;
      case Op::extend: {
        const Value value = of(node.a, depth);
        return value && !(manner_.is_wide && node.value == 32)
                   ? Value(plan::value_of(*value, node.value, node.is_signed))
                   : value;
      }
      default: break;
    }
    if (node.op < Op::add || node.op > Op::bit_xor) return std::nullopt;
    const Value a = of(node.a, depth), b = of(node.b, depth);
    if (!a || !b) return std::nullopt;
    if (node.bits == 32) note_overflow(node.op, *a, *b);
    Formulas::Node operation = node;
    if (manner_.is_wide && node.bits == 32) {
      // These are parts of a division by a constant, which holds for 32 bits alone; it stays roughly right.
      if (node.op == Op::multiply_high) return plan::Wide{*a} * plan::value_of(*b, 32, node.is_signed) >> 32;
      operation.bits = 64;
    }
    const std::optional<plan::Linear> result = plan::IntegerForms().apply(0, operation, {*a}, {*b});
    return result ? Value(result->constant) : std::nullopt;
  }

  void note_overflow(Op op, int64_t a, int64_t b) {
    if (op == Op::shift_left && b >= 0 && b < 32) return note_overflow(Op::multiply, a, int64_t{1} << b);
    const plan::Wide exact = op == Op::add ? plan::Wide{a} + b : op == Op::multiply ? plan::Wide{a} * b : 0;
    if (overflow.empty() && a > 0 && b > 0 && exact > INT32_MAX)
      overflow = fmt::format("{} {} {} = {}", grouped(a), op == Op::add ? '+' : '*', grouped(b), grouped(exact));
  }

  const IndexedLaunch& launch_;
  const facts::Threads& threads_;
  Manner manner_;
  std::map<Formulas::NodeIndex, Value> values_;
};

}  // namespace

std::optional<Verdict> index_overflow_in(const IndexedLaunch& launch, size_t access, plan::Range bytes,
                                         const facts::Threads& threads) {
  const Formulas::NodeIndex address = launch.formulas.accesses[access].address;
  for (const bool on_last_trips : {false, true}) {
    ThreadValues narrow(launch, threads, {false, on_last_trips}), wide(launch, threads, {true, on_last_trips});
    const Value actual = narrow.of(address), meant = wide.of(address);
    if (actual && meant && !bytes.holds(*actual) && bytes.holds(*meant) && !narrow.overflow.empty())
      return Verdict{
          "index-overflow",
          fmt::format("the first failing thread computes {} in an int, which ends at {}; in 64 bits its index "
                      "would lie inside the array",
                      narrow.overflow, grouped(INT32_MAX)),
          widen_the_index};
  }
  return std::nullopt;
}

}  // namespace cuwhy::causes
