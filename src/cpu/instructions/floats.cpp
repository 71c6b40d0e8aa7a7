#include "cpu/instructions/floats.h"

#include <algorithm>
#include <cfenv>

namespace cuwhy::cpu {
namespace {

const Op* run_set_rounding(const Op* op, Warp&) {
#ifdef __AVX2__
  // fesetround also sets the x87 unit, which takes many times longer. The other bits are those that a thread starts
  // with.
  _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | static_cast<u32>(op->value) << 3);
#else
  std::fesetround(static_cast<int>(op->value));
#endif
  return op + 1;
}

bool rounds_outwards(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::down : Rounding::up);
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52); }

}  // namespace

double SmallFloat::decode(u32 bits) const {
  const u32 magnitude = bits & nan();
  if (magnitude > (has_infinity ? infinity() : largest())) return (bits & sign()) != 0 ? -NAN : NAN;
  const int exponent = static_cast<int>(magnitude >> fraction_bits);
  const u32 significand = (magnitude & ~infinity()) | (exponent != 0 ? 1U << fraction_bits : 0);
  const double value =
      magnitude > largest() ? INFINITY : significand * power_of_two(std::max(exponent, 1) - bias() - fraction_bits);
  return (bits & sign()) != 0 ? -value : value;
}

u32 SmallFloat::encode(double value, Rounding rounding, bool stay_finite) const {
  if (std::isnan(value)) return nan();
  const bool negative = std::signbit(value);
  const u32 sign_bit = negative ? sign() : 0;
  const double magnitude = std::fabs(value);
  if (std::isinf(value)) return sign_bit | (stay_finite ? largest() : infinity());

  const int exponent = std::max(static_cast<int>(std::bit_cast<u64>(magnitude) >> 52) - 1023, 1 - bias());
  const double scaled = magnitude * power_of_two(fraction_bits - exponent);
  const bool outwards = rounds_outwards(rounding, negative);
  const bool to_nearest = rounding == Rounding::nearest;
  const double units = to_nearest ? std::rint(scaled) : outwards ? std::ceil(scaled) : std::floor(scaled);
  const u32 bits = (static_cast<u32>(exponent + bias() - 1) << fraction_bits) + static_cast<u32>(units);
  if (bits <= largest()) return sign_bit | bits;
  return sign_bit | (!stay_finite && (to_nearest || outwards) ? infinity() : largest());
}

const SmallFloat& format_of(Type type) {
  switch (type) {
    case Type::f16:
    case Type::f16x2: return half_format;
    case Type::bf16:
    case Type::bf16x2: return bfloat_format;
    case Type::tf32: return tf32_format;
    case Type::e4m3:
    case Type::e4m3x2: return e4m3_format;
    case Type::e5m2:
    case Type::e5m2x2: return e5m2_format;
    default: throw Unsupported{};
  }
}

double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  const auto bits = std::bit_cast<u64>(sum);
  if (!std::isfinite(sum) || error == 0 || (bits & 1) != 0) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

Extreme::Extreme(Decoder& d)
    : is_max(d.opcode() == ptx::Opcode::max),
      keeps_nan(d.take(".NaN")),
      xor_sign(d.take(".xorsign") && d.take(".abs")) {}

float Extreme::operator()(float a, float b) const {
  if (keeps_nan && (std::isnan(a) || std::isnan(b))) return canonical(NAN);
  const bool negative = std::signbit(a) != std::signbit(b);
  if (xor_sign) {
    a = std::fabs(a);
    b = std::fabs(b);
  }
  const float chosen = is_max ? extreme<true>(a, b) : extreme<false>(a, b);
  return canonical(xor_sign && negative ? -chosen : chosen);
}

std::optional<Rounding> take_rounding(Decoder& d) {
  const std::optional<u32> mode = d.take_any({".rn", ".rz", ".rm", ".rp"});
  return mode ? std::optional(static_cast<Rounding>(*mode)) : std::nullopt;
}

void set_rounding(Decoder& d, Rounding rounding) {
  static constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

  d.emit(run_set_rounding).value = modes[static_cast<size_t>(rounding)];
}

Value emit_flush(Decoder& d, Value value) {
  return d.compute([](float a) { return flushed(a); }, {value});
}

Value emit_widening(Decoder& d, Type type, Value packed, bool high, bool flush) {
  const u32 shift = high ? 16 : 0;
  if (&format_of(type) == &bfloat_format) {
    const Value wide = d.compute([=](u32 bits) { return bits >> shift << 16; }, {packed});
    return flush ? emit_flush(d, wide) : wide;
  }
  if (flush) return d.compute([=](u32 bits) { return from_half(half_format.flushed(bits >> shift)); }, {packed});
  return d.compute([=](u32 bits) { return from_half(bits >> shift); }, {packed});
}

}  // namespace cuwhy::cpu
