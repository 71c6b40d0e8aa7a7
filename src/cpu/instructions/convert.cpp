// cvt. The source is first widened to a 32- or 64-bit type, which loses nothing.
#include <algorithm>
#include <limits>

#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

struct Typed {
  Value value;
  Type type;
};

struct Limits {
  s64 lowest;
  u64 highest;
};

Limits limits_of(u32 bits, bool with_sign) {
  const u64 highest = ~u64{0} >> (64 - bits + (with_sign ? 1 : 0));
  return {with_sign ? static_cast<s64>(~highest) : 0, highest};
}

Limits limits_of(Type type) { return limits_of(8 * ptx::size_of(type), is_signed(type)); }

// Spreads the sign of a narrow integer, or zeros, over its 32 bits.
Value extended(Decoder& d, Value value, Type type) {
  if (ptx::size_of(type) >= 4) return value;
  with_type<u8, s8, u16, s16>(type, [&]<class T>(T) { value = d.compute([](T a) { return a; }, {value}); });
  return value;
}

Typed read_integer(Decoder& d, Type type) {
  const Value value = extended(d, d.in(1, type), type);
  return {value, ptx::size_of(type) >= 4 ? type : Type::s32};
}

void integer_to_integer(Decoder& d, Type to, Typed from) {
  if (d.take(".sat")) {
    with_type<u32, s32, u64, s64>(from.type, [&]<class T>(T) {
      const auto clamp = [limits = limits_of(to)](T a) -> u64 {
        if (std::cmp_less(a, limits.lowest)) return limits.lowest;
        return std::cmp_greater(a, limits.highest) ? limits.highest : a;
      };
      from.value = d.compute<Style::scalar>(clamp, {from.value});
    });
  }
  if (ptx::size_of(to) < 4) from.value = extended(d, d.resized(from.value, to), to);
  d.move(d.out(0, to), from.value, is_signed(from.type));
}

Typed rounded_to_integral(Decoder& d, Typed from, u32 mode) {
  with_type<float, double>(from.type, [&]<class T>(T) {
    const Values in{from.value};
    from.value = mode == 0   ? d.compute([](T a) { return canonical(std::rint(a)); }, in)
                 : mode == 1 ? d.compute([](T a) { return canonical(std::trunc(a)); }, in)
                 : mode == 2 ? d.compute([](T a) { return canonical(std::floor(a)); }, in)
                             : d.compute([](T a) { return canonical(std::ceil(a)); }, in);
  });
  return from;
}

// Out of range it saturates. NaN gives 0, or the top bit alone where either side has 64 bits.
void float_to_integer(Decoder& d, Type to, Typed from) {
  d.take(".sat");
  if (from.type == Type::f32 && to == Type::s32) {
    const auto truncate = [](float a) {
      const auto inside = static_cast<s32>(a > -0x1p31F ? (a < 0x1p31F ? a : 0) : -0x1p31F);
      return a >= 0x1p31F ? INT32_MAX : a != a ? 0 : inside;
    };
    return d.map(truncate, d.out(0, to), {from.value});
  }
  const Limits limits = limits_of(to);
  const u32 bits = 8 * ptx::size_of(to);
  const u64 top_bit = is_signed(to) ? limits.lowest : u64{1} << (bits - 1);
  const u64 for_nan = from.type == Type::f64 || bits == 64 ? top_bit : 0;
  with_type<float, double>(from.type, [&]<class T>(T) {
    const auto truncate = [=](T a) -> u64 {
      if (std::isnan(a)) return for_nan;
      if (a <= static_cast<double>(limits.lowest)) return limits.lowest;
      if (a >= static_cast<double>(limits.highest)) return limits.highest;
      return a < 0 ? static_cast<s64>(a) : static_cast<u64>(a);
    };
    d.move(d.out(0, to), d.compute<Style::scalar>(truncate, {from.value}));
  });
}

void to_float(Decoder& d, Type to, Typed from, bool flush) {
  const Rounding rounding = take_rounding(d).value_or(Rounding::nearest);
  const bool saturate = d.take(".sat");
  flush = flush && to == Type::f32;
  // These two only move bits, so a NaN keeps its own.
  const bool copies = !flush && d.type(1) != Type::f16;
  const Value result = d.out(0, to);
  const Value raw = flush || saturate ? d.temporary(to) : result;
  if (rounding != Rounding::nearest) set_rounding(d, rounding);
  with_type<float, double>(to, [&]<class To>(To) {
    with_type<u32, s32, u64, s64, float, double>(from.type, [&]<class T>(T) {
      // Vector code for unsigned sources subtracts, which can give -0.
      if constexpr (std::is_unsigned_v<T>) {
        d.map([](T a) { return std::fabs(static_cast<To>(a)); }, raw, {from.value});
      } else if constexpr (std::is_same_v<T, To>) {
        d.map([=](T a) { return copies ? a : canonical(a); }, raw, {from.value});
      } else {
        d.map([](T a) { return static_cast<To>(a); }, raw, {from.value});
      }
    });
    if (saturate) d.map([](To a) { return saturated(a); }, result, {flush ? emit_flush(d, raw) : raw});
  });
  if (flush && !saturate) d.map([](float a) { return flushed(a); }, result, {raw});
  if (rounding != Rounding::nearest) set_rounding(d, Rounding::nearest);
}

// How a number becomes a float narrower than 32 bits.
struct Narrowing {
  Narrowing(Decoder& d, Type to)
      : format(&format_of(to)),
        rounding(take_rounding(d).value_or(Rounding::nearest)),
        saturate(d.take(".sat")),
        relu(d.take(".relu")),
        stay_finite(d.take(".satfinite")),
        keeps_payload(d.type(1) == Type::f64) {}

  u32 operator()(double value) const {
    if (saturate) value = saturated(value);
    if (keeps_payload && std::isnan(value)) {
      const auto bits = std::bit_cast<u64>(value) | u64{1} << 51;
      return (std::signbit(value) ? format->sign() : 0) | (bits >> (52 - format->fraction_bits) & format->nan());
    }
    return format->encode(relu && value <= 0 ? 0 : value, rounding, stay_finite);
  }

  Value emit(Decoder& d, Typed from) const {
    if (from.type == Type::f32 && rounding == Rounding::nearest && !saturate && !relu && !stay_finite) {
      if (format == &half_format) return d.compute([](float a) { return nearest_half(a); }, {from.value});
      if (format == &bfloat_format) return d.compute([](float a) { return nearest_bfloat(a); }, {from.value});
    }
    with_type<u32, s32, u64, s64, float, double>(from.type, [&]<class T>(T) {
      const auto widen = [](T a) {
        if constexpr (std::is_integral_v<T>) {
          const T low = a & 0xffff;
          return sum_rounded_to_odd(static_cast<double>(a - low), static_cast<double>(low));
        }
        return static_cast<double>(a);
      };
      from.value = d.compute<Style::scalar>(widen, {from.value});
    });
    return d.compute<Style::scalar>(*this, {from.value});
  }

  const SmallFloat* format;
  Rounding rounding;
  bool saturate, relu, stay_finite, keeps_payload;
};

Typed element_of_pair(Decoder& d, Type type, bool high) {
  const Value packed = d.in(1, type);
  if (is_half(type)) return {emit_widening(d, type, packed, high, false), Type::f32};
  const auto decode = [format = format_of(type), high](u32 bits) { return format.decode(high ? bits >> 8 : bits); };
  return {d.compute<Style::scalar>(decode, {packed}), Type::f64};
}

void to_pair(Decoder& d, Type to, Type from) {
  const Narrowing narrowing(d, to);
  Values parts;
  for (const bool high : {true, false})
    parts.push_back(
        narrowing.emit(d, is_pair(from) ? element_of_pair(d, from, high) : Typed{d.in(high ? 1 : 2, from), from}));
  d.map([width = is_half(to) ? 16 : 8](u32 high, u32 low) { return high << width | low; }, d.out(0, Type::b32), parts);
}

void describe_pack(Decoder& d) {
  d.take(".sat");
  const u32 bits = bits_in(d.type());
  if (bits > 16) throw Unsupported{};
  const Limits limits = limits_of(bits, is_signed(d.type()));
  const auto pack = [=](s32 a, s32 b, u32 c) {
    const auto field = [&](s32 x) { return std::clamp<s64>(x, limits.lowest, limits.highest) & ((1 << bits) - 1); };
    return static_cast<u32>((u64{c} << bits | field(a)) << bits | field(b));
  };
  d.map<Style::scalar>(pack, d.out(0, Type::b32),
                       {d.in(1, Type::s32), d.in(2, Type::s32), bits == 16 ? d.constant(0) : d.in(3, Type::b32)});
}

// A GPU does this one with integers, which shows in its NaNs.
void round_away_to_tf32(Decoder& d) {
  const u32 step_back = d.take(".satfinite") ? 0x2000 : 0;
  d.apply([=](u32 bits) {
    const auto is_finite = [](u32 x) { return (x & 0x7f800000) != 0x7f800000; };
    const u32 rounded = (is_finite(bits) ? bits + 0x1000 : bits) & 0xffffe000;
    return is_finite(rounded) ? rounded : rounded - step_back;
  });
}

Typed read_float(Decoder& d, Type type, bool flush) {
  const Value value = d.in(1, type);
  if (type == Type::f16 || type == Type::bf16) return {emit_widening(d, type, value, false, false), Type::f32};
  if (!flush || type != Type::f32 || d.type(0) == Type::f16) return {value, type};
  return {d.compute([](float a) { return canonical(flushed(a)); }, {value}), type};
}

}  // namespace

void describe_cvt(Decoder& d) {
  if (d.take(".pack")) return describe_pack(d);
  const Type to = d.type(0);
  if (is_pair(to)) return to_pair(d, to, d.type(1));
  const bool flush = d.take(".ftz");
  const bool from_integer = is_integer(d.type(1));
  Typed from = from_integer ? read_integer(d, d.type(1)) : read_float(d, d.type(1), flush);
  if (const auto mode = d.take_any({".rni", ".rzi", ".rmi", ".rpi"}); mode && (*mode != 1 || !is_integer(to)))
    from = rounded_to_integral(d, from, *mode);

  if (is_integer(to)) return from_integer ? integer_to_integer(d, to, from) : float_to_integer(d, to, from);
  if (to == Type::f32 || to == Type::f64) return to_float(d, to, from, flush);
  if (to == Type::tf32 && d.take(".rna")) return round_away_to_tf32(d);
  const Value narrow = Narrowing(d, to).emit(d, from);
  d.map([shift = to == Type::tf32 ? 13 : 0](u32 bits) { return bits << shift; }, d.out(0, Type::b32), {narrow});
}

}  // namespace cuwhy::cpu
