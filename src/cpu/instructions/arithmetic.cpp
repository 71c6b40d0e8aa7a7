// Integer arithmetic. The opcodes that floats share pass those forms on.
#include <algorithm>
#include <limits>

#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using ptx::Opcode;

template <class T>
using Unsigned = std::make_unsigned_t<T>;

template <class T>
using Doubled = std::conditional_t<
    std::is_signed_v<T>, std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, __int128>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, unsigned __int128>>>;

template <class T>
T high_product(T a, T b) {
  return static_cast<T>(Doubled<T>{a} * Doubled<T>{b} >> 8 * sizeof(T));
}

s32 saturated(s64 value) { return static_cast<s32>(std::clamp<s64>(value, INT32_MIN, INT32_MAX)); }

bool is_packed(Type type) { return type == Type::u16x2 || type == Type::s16x2; }
bool is_floating(const Decoder& d) { return !is_integer(d.type()) && !is_packed(d.type()); }

// Applies `f` to each half of the registers.
template <class F>
void apply_to_halves(Decoder& d, F f) {
  d.apply<Style::scalar>([f, with_sign = d.type() == Type::s16x2](u32 a, u32 b) {
    const auto half = [&](u32 bits) { return with_sign ? s32{static_cast<s16>(bits)} : s32{static_cast<u16>(bits)}; };
    return static_cast<u16>(f(half(a), half(b))) | static_cast<u32>(f(half(a >> 16), half(b >> 16))) << 16;
  });
}

Value product(Decoder& d, bool high, Value a, Value b) {
  Value result;
  with_type<u32, s32, u64, s64>(d.type(), [&]<class T>(T) {
    result = d.compute<Style::scalar>(
        [high](T x, T y) { return high ? high_product(x, y) : static_cast<T>(Unsigned<T>(x) * Unsigned<T>(y)); },
        {a, b});
  });
  return result;
}

}  // namespace

// The hardware keeps one flag for both directions: a subtraction adds the complement, so its flag means "no borrow".
void describe_with_carry(Decoder& d) {
  const Opcode opcode = d.opcode();
  const bool subtracts = opcode == Opcode::sub || opcode == Opcode::subc;
  const bool chained = opcode == Opcode::addc || opcode == Opcode::subc || opcode == Opcode::madc;
  Value a = d.in(1, d.type());
  Value b = d.in(2, d.type());
  if (opcode == Opcode::mad || opcode == Opcode::madc) {
    a = product(d, d.take_any({".lo", ".hi"}) == 1U, a, b);
    b = d.in(3, d.type());
  }
  const Value carry = chained ? d.carry() : d.constant(subtracts ? 1 : 0);
  with_width(d.type(), [&]<class T>(T) {
    if (subtracts) b = d.compute([](T x) { return ~x; }, {b});
    const Value sum = d.compute([](T x, T y, u32 c) { return x + y + c; }, {a, b, carry});
    if (d.take(".cc"))
      d.map([](T x, T y, T s) { return static_cast<u32>(((x & y) | ((x | y) & ~s)) >> (8 * sizeof(T) - 1)); },
            d.carry(), {a, b, sum});
    d.move(d.out(0, d.type()), sum);
  });
}

void describe_add(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  if (is_packed(d.type())) return apply_to_halves(d, std::plus());
  if (d.form().has(".cc")) return describe_with_carry(d);
  if (d.take(".sat")) return d.apply([](s32 a, s32 b) { return saturated(s64{a} + b); });
  with_width(d.type(), [&]<class T>(T) { d.apply([](T a, T b) { return a + b; }); });
}

void describe_sub(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  if (is_packed(d.type())) throw Unsupported{};
  if (d.form().has(".cc")) return describe_with_carry(d);
  if (d.take(".sat")) return d.apply([](s32 a, s32 b) { return saturated(s64{a} - b); });
  with_width(d.type(), [&]<class T>(T) { d.apply([](T a, T b) { return a - b; }); });
}

void describe_mul(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  if (d.take(".hi"))
    return with_integer(d.type(), [&]<class T>(T) { d.apply([](T a, T b) { return high_product(a, b); }); });
  if (d.take(".wide")) {
    return with_type<u16, s16, u32, s32>(d.type(),
                                         [&]<class T>(T) { d.apply([](T a, T b) { return Doubled<T>{a} * b; }); });
  }
  d.take(".lo");
  with_width(d.type(), [&]<class T>(T) { d.apply([](T a, T b) { return a * b; }); });
}

void describe_mad(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  if (d.form().has(".cc")) return describe_with_carry(d);
  if (d.take(".hi")) {
    if (d.take(".sat")) return d.apply([](s32 a, s32 b, s32 c) { return saturated(s64{high_product(a, b)} + c); });
    return with_integer(d.type(), [&]<class T>(T) {
      d.apply<Style::scalar>([](T a, T b, Unsigned<T> c) -> Unsigned<T> { return high_product(a, b) + c; });
    });
  }
  if (d.take(".wide")) {
    return with_type<u16, s16, u32, s32>(
        d.type(), [&]<class T>(T) { d.apply([](T a, T b, Unsigned<Doubled<T>> c) { return Doubled<T>{a} * b + c; }); });
  }
  d.take(".lo");
  with_width(d.type(), [&]<class T>(T) { d.apply([](T a, T b, T c) { return a * b + c; }); });
}

void describe_mul24(Decoder& d) {
  const u32 shift = d.take_one({".lo", ".hi"}) * 16;
  const Value addend = d.opcode() == Opcode::mad24 ? d.in(3, Type::s32) : d.constant(0);
  const bool saturates = d.take(".sat");
  with_type<u32, s32>(d.type(), [&]<class T>(T) {
    const auto multiply = [=](u32 a, u32 b, s32 c) {
      const s64 whole = s64{static_cast<T>(a << 8) >> 8} * (static_cast<T>(b << 8) >> 8);
      const s64 sum = s64{static_cast<s32>(whole >> shift)} + c;
      return saturates ? saturated(sum) : static_cast<s32>(sum);
    };
    d.map(multiply, d.out(0, Type::s32), {d.in(1, Type::u32), d.in(2, Type::u32), addend});
  });
}

void describe_sad(Decoder& d) {
  with_integer(d.type(), [&]<class T>(T) {
    using U = Unsigned<T>;
    d.apply<Style::scalar>([](T a, T b, U c) -> U { return c + (a < b ? U(b) - U(a) : U(a) - U(b)); });
  });
}

// A division by zero gives all ones, as on a GPU.
void describe_div(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  with_integer(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([](T a, T b) -> T {
      if (b == 0) return ~T{0};
      return std::is_signed_v<T> && b == T(-1) ? 0 - Unsigned<T>(a) : a / b;
    });
  });
}

void describe_rem(Decoder& d) {
  with_integer(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([](T a, T b) -> T {
      if (b == 0) return ~T{0};
      return std::is_signed_v<T> && b == T(-1) ? 0 : a % b;
    });
  });
}

void describe_abs(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  with_type<s16, s32, s64>(d.type(),
                           [&]<class T>(T) { d.apply([](T a) -> T { return a < 0 ? 0 - Unsigned<T>(a) : a; }); });
}

void describe_neg(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  with_width(d.type(), [&]<class T>(T) { d.apply([](T a) { return 0 - a; }); });
}

void describe_min_max(Decoder& d) {
  if (is_floating(d)) return describe_floating(d);
  const bool is_max = d.opcode() == Opcode::max;
  const s32 floor = d.take(".relu") ? 0 : INT32_MIN;
  const auto choose = [=](s32 a, s32 b) { return std::max(floor, is_max ? std::max(a, b) : std::min(a, b)); };
  if (is_packed(d.type())) return apply_to_halves(d, choose);
  if (floor == 0) return d.apply<Style::scalar>(choose);
  with_integer(d.type(), [&]<class T>(T) {
    if (is_max) return d.apply([](T a, T b) { return a > b ? a : b; });
    d.apply([](T a, T b) { return a < b ? a : b; });
  });
}

void describe_dot_product(Decoder& d) {
  const u32 terms = d.opcode() == Opcode::dp4a ? 4 : 2;
  const u32 first_byte = terms == 2 ? d.take_one({".lo", ".hi"}) * 2 : 0;
  d.apply<Style::scalar>([=, a_signed = is_signed(d.type(0)), b_signed = is_signed(d.type(1))](u32 a, u32 b, u32 sum) {
    const auto field = [](u32 bits, u32 index, u32 width, bool with_sign) {
      const u32 top = bits << (32 - width * (index + 1));
      return with_sign ? static_cast<u32>(static_cast<s32>(top) >> (32 - width)) : top >> (32 - width);
    };
    for (u32 term = 0; term < terms; ++term)
      sum += field(a, term, 32 / terms, a_signed) * field(b, first_byte + term, 8, b_signed);
    return sum;
  });
}

}  // namespace cuwhy::cpu
