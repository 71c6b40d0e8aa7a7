// Arithmetic on f32 and f64. An `.approx` form gives the correctly rounded result or nearly, which is inside every
// bound that the manual states.
#include <algorithm>

#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using ptx::Opcode;

// In doubles and without a call, so that it becomes vector code: every expf comes here.
float power_of_two(float x) {
  const double clamped = x > -160 ? (x < 130 ? x : 130) : -160;
  const double whole = std::rint(clamped);
  const double t = (clamped - whole) * 0.6931471805599453;
  const double tail = 1.0 / 120 + t * (1.0 / 720 + t * (1.0 / 5040 + t * (1.0 / 40320 + t * (1.0 / 362880))));
  const double series = 1 + t * (1 + t * (0.5 + t * (1.0 / 6 + t * (1.0 / 24 + t * tail))));
  const auto scale = std::bit_cast<double>(std::bit_cast<u64>(whole + (0x1p52 + 1023)) << 52);
  return canonical(x != x ? x : static_cast<float>(series * scale));
}

// Base 2, and vector code too.
float logarithm(float x) {
  const bool subnormal = x < 0x1p-126F;
  const s32 bits = std::bit_cast<s32>(subnormal ? x * 0x1p24F : x);
  const s32 exponent = static_cast<s32>(static_cast<u32>(bits) - 0x3f3504f3) >> 23;  // leaves a factor near 1
  const auto factor = std::bit_cast<float>(static_cast<u32>(bits) - (static_cast<u32>(exponent) << 23));
  const float s = (factor - 1) / (factor + 1);
  const float t = s * s;
  const float series =
      s * (2.88539008F + t * (0.961796694F + t * (0.577078016F + t * (0.412198583F + t * 0.320598898F))));
  const float result = series + static_cast<float>(exponent - (subnormal ? 24 : 0));
  return x > 0 ? (x < INFINITY ? result : x) : x == 0 ? -INFINITY : canonical(NAN);
}

// The fast forms for doubles see and give only the upper 32 bits.
double upper_half(double value) {
  const u64 bits = std::bit_cast<u64>(value) & 0xffffffff00000000;
  if (std::isnan(value)) return std::bit_cast<double>(0x7fffffff00000000);
  return std::bit_cast<double>((bits & 0x7ff0000000000000) == 0 ? bits & 0x8000000000000000 : bits);
}

void emit_approximation(Decoder& d, Value result, const Values& in) {
  constexpr Style scalar = Style::scalar;
  switch (d.opcode()) {
    case Opcode::div:
      return d.map(
          [](float a, float b) { return canonical(std::fabs(b) > 0x1p126F ? a * std::copysign(0.F, b) : a / b); },
          result, in);
    case Opcode::rsqrt:
      return d.map([](float a) { return canonical(static_cast<float>(1 / std::sqrt(double{a}))); }, result, in);
    case Opcode::ex2: return d.map([](float a) { return power_of_two(a); }, result, in);
    case Opcode::lg2: return d.map([](float a) { return logarithm(a); }, result, in);
    case Opcode::sin: return d.map<scalar>([](float a) { return canonical(std::sin(flushed(a))); }, result, in);
    case Opcode::cos: return d.map<scalar>([](float a) { return canonical(std::cos(a)); }, result, in);
    case Opcode::tanh: return d.map<scalar>([](float a) { return canonical(std::tanh(a)); }, result, in);
    default: throw Unsupported{};
  }
}

template <class T>
void emit_extreme(Decoder& d, Value result, const Values& in) {
  const Extreme choose(d);
  if (choose.keeps_nan || choose.xor_sign) return d.map<Style::scalar>(choose, result, in);
  if (choose.is_max) return d.map([](T a, T b) { return extreme<true>(a, b); }, result, in);
  d.map([](T a, T b) { return extreme<false>(a, b); }, result, in);
}

template <class T>
void emit_operation(Decoder& d, Value result, const Values& in) {
  switch (d.opcode()) {
    case Opcode::add: return d.map([](T a, T b) { return canonical(a + b, b); }, result, in);
    case Opcode::sub: return d.map([](T a, T b) { return canonical(a - b, b); }, result, in);
    case Opcode::mul: return d.map([](T a, T b) { return canonical(a * b, b); }, result, in);
    case Opcode::mad:
    case Opcode::fma:
      return d.map([](T a, T b, T c) { return canonical(canonical(std::fma(a, b, c), c), b); }, result, in);
    case Opcode::div: return d.map([](T a, T b) { return canonical(a / b); }, result, in);
    case Opcode::rcp: return d.map([](T a) { return canonical(1 / a); }, result, in);
    case Opcode::sqrt: return d.map([](T a) { return canonical(std::sqrt(a)); }, result, in);
    case Opcode::rsqrt: return d.map([](T a) { return canonical(1 / std::sqrt(a)); }, result, in);
    case Opcode::abs: return d.map([](T a) { return canonical(std::fabs(a), a); }, result, in);
    case Opcode::neg: return d.map([](T a) { return canonical(-a, a); }, result, in);
    case Opcode::min:
    case Opcode::max: return emit_extreme<T>(d, result, in);
    default: throw Unsupported{};
  }
}

bool is_product(Opcode opcode) { return opcode == Opcode::mul || opcode == Opcode::mad || opcode == Opcode::fma; }

// A product is subnormal if it is so when rounded to full precision, even where it then rounds up to a normal number.
Value flush_product(Decoder& d, Value rounded, const Values& in) {
  const auto flush = [](float result, float a, float b, float c) {
    const bool tiny =
        std::fabs(result) <= 0x1p-126F && std::fabs(static_cast<float>((double{a} * b + c) * 2)) < 0x1p-125F;
    return tiny ? std::copysign(0.F, result) : result;
  };
  return d.compute(flush, {rounded, in[0], in[1], in.size() > 2 ? in[2] : d.constant(0)});
}

void describe_single(Decoder& d, Values in, bool approximate, Value result) {
  const bool flush = d.take(".ftz");
  const bool saturate = d.take(".sat");
  if (flush) std::ranges::transform(in, in.begin(), [&](Value value) { return emit_flush(d, value); });
  const Value raw = flush || saturate ? d.temporary(Type::f32) : result;
  if (approximate && d.opcode() != Opcode::rcp && d.opcode() != Opcode::sqrt) {
    emit_approximation(d, raw, in);
  } else {
    emit_operation<float>(d, raw, in);
  }
  if (!flush && !saturate) return;
  const Value kept = !flush ? raw : is_product(d.opcode()) ? flush_product(d, raw, in) : emit_flush(d, raw);
  if (saturate) return d.map([](float a) { return saturated(a); }, result, {kept});
  d.move(result, kept);
}

void describe_double(Decoder& d, const Values& in, bool approximate, Value result) {
  if (!d.take(".ftz") || !approximate) return emit_operation<double>(d, result, in);
  const auto invert = [root = d.opcode() == Opcode::rsqrt](double a) {
    return upper_half(1 / (root ? std::sqrt(upper_half(a)) : upper_half(a)));
  };
  d.map<Style::scalar>(invert, result, in);
}

}  // namespace

void describe_floating(Decoder& d) {
  const Type type = d.type();
  if (is_half(type)) return describe_half(d);
  if ((type != Type::f32 && type != Type::f64) || d.form().types.size() != 1) throw Unsupported{};
  Values in;
  for (size_t index = 1; index < d.operand_count(); ++index) in.push_back(d.in(index, type));
  const bool approximate = d.take(".approx");
  d.take(".full");
  const Rounding rounding = take_rounding(d).value_or(Rounding::nearest);
  if (rounding != Rounding::nearest) set_rounding(d, rounding);
  if (type == Type::f32) {
    describe_single(d, in, approximate, d.out(0, type));
  } else {
    describe_double(d, in, approximate, d.out(0, type));
  }
  if (rounding != Rounding::nearest) set_rounding(d, Rounding::nearest);
}

void describe_copysign(Decoder& d) {
  with_type<float, double>(d.type(), [&]<class T>(T) { d.apply([](T a, T b) { return std::copysign(b, a); }); });
}

void describe_testp(Decoder& d) {
  constexpr u32 nan = 1 << FP_NAN, infinite = 1 << FP_INFINITE, subnormal = 1 << FP_SUBNORMAL;
  constexpr u32 normal = 1 << FP_NORMAL | 1 << FP_ZERO;
  constexpr std::array classes{normal | subnormal, infinite, ~nan, nan, normal, subnormal};
  const u32 wanted = classes[d.take_one({".finite", ".infinite", ".number", ".notanumber", ".normal", ".subnormal"})];
  with_type<float, double>(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([=](T a) { return (wanted >> std::fpclassify(a) & 1) != 0; });
  });
}

}  // namespace cuwhy::cpu
