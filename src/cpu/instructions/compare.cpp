// Comparison and selection.
#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

// Every comparison is one of four tests, perhaps with its operands swapped or its result inverted.
struct Comparison {
  enum class Test { equal, less, less_or_greater, ordered };
  std::string_view name;
  Test test;
  bool swapped = false, inverted = false, or_equal = false;
};

using enum Comparison::Test;
constexpr std::array<Comparison, 18> comparisons{{
    {".eq", equal},
    {".ne", less_or_greater},
    {".lt", less},
    {".le", less, false, false, true},
    {".gt", less, true},
    {".ge", less, true, false, true},
    {".lo", less},
    {".ls", less, false, false, true},
    {".hi", less, true},
    {".hs", less, true, false, true},
    {".equ", less_or_greater, false, true},
    {".neu", equal, false, true},
    {".ltu", less, true, true, true},
    {".leu", less, true, true},
    {".gtu", less, false, true, true},
    {".geu", less, false, true},
    {".num", ordered},
    {".nan", ordered, false, true},
}};

const Comparison& take_comparison(Decoder& d) {
  for (const Comparison& comparison : comparisons)
    if (d.take(comparison.name)) return comparison;
  throw Unsupported{};
}

Value inverse(Decoder& d, Value predicate) {
  return d.compute([](u32 p) { return ~p; }, {predicate});
}

template <class T>
void emit_test(Decoder& d, const Comparison& comparison, Value result, const Values& in) {
  if (comparison.or_equal) return d.map([](T a, T b) { return a <= b; }, result, in);
  if (comparison.test == less) return d.map([](T a, T b) { return a < b; }, result, in);
  if (comparison.test == equal) return d.map([](T a, T b) { return a == b; }, result, in);
  if constexpr (std::is_floating_point_v<T>) {
    if (comparison.test == ordered) return d.map([](T a, T b) { return !std::isunordered(a, b); }, result, in);
    d.map([](T a, T b) { return std::islessgreater(a, b); }, result, in);
  } else {
    d.map([](T a, T b) { return a != b; }, result, in);
  }
}

// What set and setp have in common.
class Comparer {
 public:
  Comparer(Decoder& d, Type type)
      : d_(d),
        type_(type),
        comparison_(take_comparison(d)),
        flush_(d.take(".ftz")),
        combination_(d.take_any({".and", ".or", ".xor"})) {}

  bool combines() const { return combination_.has_value(); }

  void test(Value result, bool high_half) const {
    Values in{read(1, high_half), read(2, high_half)};
    if (comparison_.swapped) std::swap(in[0], in[1]);
    const Value raw = comparison_.inverted ? d_.temporary(Type::pred) : result;
    with_type<u16, s16, u32, s32, u64, s64, float, double>(is_half(type_) ? Type::f32 : type_,
                                                           [&]<class T>(T) { emit_test<T>(d_, comparison_, raw, in); });
    if (comparison_.inverted) d_.map([](u32 p) { return ~p; }, result, {raw});
  }

  Value tested(bool high_half) const {
    const Value result = d_.temporary(Type::pred);
    test(result, high_half);
    return result;
  }

  void combine(Value result, Value outcome) const {
    if (!combination_) return d_.move(result, outcome);
    const Values in{outcome, d_.in(3, Type::pred)};
    if (*combination_ == 0) return d_.map([](u32 p, u32 q) { return p & q; }, result, in);
    if (*combination_ == 1) return d_.map([](u32 p, u32 q) { return p | q; }, result, in);
    d_.map([](u32 p, u32 q) { return p ^ q; }, result, in);
  }

  Value combined(Value outcome) const {
    const Value result = d_.temporary(Type::pred);
    combine(result, outcome);
    return result;
  }

 private:
  Value read(size_t index, bool high_half) const {
    const Value value = d_.in(index, type_);
    if (is_half(type_)) return emit_widening(d_, type_, value, high_half, flush_);
    return flush_ && type_ == Type::f32 ? emit_flush(d_, value) : value;
  }

  Decoder& d_;
  Type type_;
  const Comparison& comparison_;
  bool flush_;
  std::optional<u32> combination_;
};

u32 truth_in(Type type) {
  if (is_half(type)) return format_of(type).encode(1);
  return type == Type::f32 ? std::bit_cast<u32>(1.F) : ~0U;
}

void emit_selection(Decoder& d, Value predicate) {
  with_width(d.type(), [&]<class T>(T) {
    d.map([](T a, T b, s32 p) { return p < 0 ? a : b; }, d.out(0, d.type()),
          {d.in(1, d.type()), d.in(2, d.type()), predicate});
  });
}

}  // namespace

void describe_setp(Decoder& d) {
  const Comparer comparer(d, d.type());
  if (d.operand(0).kind != ptx::Operand::Kind::pair) {
    const Value result = d.out(0, Type::pred);
    return comparer.combines() ? comparer.combine(result, comparer.tested(false)) : comparer.test(result, false);
  }
  const auto [p, q] = d.out_pair(Type::pred, Type::pred);
  const Value first = comparer.tested(false);
  const Value second = comparer.combined(is_pair(d.type()) ? comparer.tested(true) : inverse(d, first));
  comparer.combine(p, first);
  d.move(q, second);
}

void describe_set(Decoder& d) {
  const Comparer comparer(d, d.type(1));
  const u32 truth = truth_in(d.type());
  const Value low = comparer.combined(comparer.tested(false));
  if (!is_pair(d.type(1))) return d.map([=](u32 p) { return p & truth; }, d.out(0, Type::b32), {low});
  d.map([=](u32 p, u32 q) { return (p & truth & 0xffff) | (q & truth) << 16; }, d.out(0, Type::b32),
        {low, comparer.combined(comparer.tested(true))});
}

void describe_selp(Decoder& d) { emit_selection(d, d.in(3, Type::pred)); }

void describe_slct(Decoder& d) {
  const Value c = d.in(3, d.type(1));
  if (d.type(1) == Type::s32) return emit_selection(d, d.compute([](s32 x) { return x >= 0; }, {c}));
  emit_selection(d, d.compute([](float x) { return x >= 0; }, {d.take(".ftz") ? emit_flush(d, c) : c}));
}

}  // namespace cuwhy::cpu
