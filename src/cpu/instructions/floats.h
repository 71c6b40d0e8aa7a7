// Floating-point formats, and the steps that many instructions share: flushing, rounding and saturating.
#pragma once

#include <cmath>

#include "cpu/engine/decoder.h"

namespace cuwhy::cpu {

enum class Rounding { nearest, zero, down, up };

// A format narrower than float.
struct SmallFloat {
  int exponent_bits = 0, fraction_bits = 0;
  bool has_infinity = true;

  u32 sign() const { return 1U << (exponent_bits + fraction_bits); }
  u32 nan() const { return sign() - 1; }
  u32 infinity() const { return sign() - (1U << fraction_bits); }
  u32 largest() const { return (has_infinity ? infinity() : nan()) - 1; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  u32 flushed(u32 bits) const { return (bits & infinity()) == 0 ? bits & sign() : bits; }

  double decode(u32 bits) const;
  u32 encode(double value, Rounding rounding = Rounding::nearest, bool stay_finite = false) const;
};

inline constexpr SmallFloat half_format{5, 10}, bfloat_format{8, 7}, tf32_format{8, 10};
inline constexpr SmallFloat e4m3_format{4, 3, false}, e5m2_format{5, 2};

// Of f16, bf16x2 and so on.
const SmallFloat& format_of(Type type);
constexpr bool is_half(Type type) { return type >= Type::f16 && type <= Type::bf16x2; }
constexpr bool is_pair(Type type) {
  return type == Type::f16x2 || type == Type::bf16x2 || type == Type::e4m3x2 || type == Type::e5m2x2;
}

// a + b, with the last bit set if any were lost, so that rounding it again to a narrower format is right.
double sum_rounded_to_odd(double a, double b);

// A GPU has one NaN of 32 bits, and keeps the payloads of those of 64.
inline float canonical(float value) { return value != value ? std::bit_cast<float>(0x7fffffff) : value; }
inline double canonical(double value) { return value; }

// The result of an operation: if `winner` is a NaN, a double's result is that NaN.
inline float canonical(float value, float /*winner*/) { return canonical(value); }
inline double canonical(double value, double winner) {
  return winner != winner ? std::bit_cast<double>(std::bit_cast<u64>(winner) | u64{1} << 51) : value;
}

inline float flushed(float value) {
  const u32 bits = std::bit_cast<u32>(value);
  return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
}

// To [0, 1], with NaN and -0 giving +0.
template <class T>
T saturated(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

// Without branches, so that loops over them become vector code.
inline float from_half(u32 bits) {
  const u32 magnitude = (bits & 0x7fff) << 13;
  const u32 finite = magnitude + (112U << 23);
  const u32 tiny = std::bit_cast<u32>(static_cast<float>(static_cast<s32>(bits & 0x3ff)) * 0x1p-24F);
  const u32 result = magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : magnitude < 0x00800000 ? tiny : finite;
  return std::bit_cast<float>(result | (bits & 0x8000) << 16);
}

inline u32 nearest_half(float value) {
  const u32 bits = std::bit_cast<u32>(value);
  const u32 magnitude = bits & 0x7fffffff;
  const u32 normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const u32 tiny = std::bit_cast<u32>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
  const u32 result = magnitude >= 0x47800000 ? 0x7c00 : magnitude < 0x38800000 ? tiny : normal;
  return magnitude > 0x7f800000 ? 0x7fff : result | (bits >> 16 & 0x8000);
}

inline u32 nearest_bfloat(float value) {
  const u32 bits = std::bit_cast<u32>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The smaller or larger of two, where -0 is below +0 and a NaN loses.
template <bool is_max, class T>
T extreme(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  const auto x = std::bit_cast<Bits>(a);
  const auto y = std::bit_cast<Bits>(b);
  const T tie = std::bit_cast<T>(is_max ? x & y : x | y);
  const T chosen = a == b ? tie : ((is_max ? a > b : a < b) || std::isnan(b)) ? a : b;
  return canonical(chosen, std::isnan(a) ? b : 0);
}

// The same with the modifiers .NaN and .xorsign.abs.
struct Extreme {
  explicit Extreme(Decoder& d);
  float operator()(float a, float b) const;

  bool is_max, keeps_nan, xor_sign;
};

std::optional<Rounding> take_rounding(Decoder& d);

// The ops that are emitted between two calls round this way. The second call restores `nearest`.
void set_rounding(Decoder& d, Rounding rounding);

Value emit_flush(Decoder& d, Value value);

// The float that the low or high half of `packed` holds, exactly.
Value emit_widening(Decoder& d, Type type, Value packed, bool high, bool flush);

}  // namespace cuwhy::cpu
