// Logic, shifts and bit fields.
#include <algorithm>

#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

template <class T>
constexpr u32 bits_of = 8 * sizeof(T);

template <class T>
T low_bits(u32 count) {
  return count >= bits_of<T> ? ~T{0} : (T{1} << count) - 1;
}

// The selectors that each mode of prmt stands for, by the two low bits of its third operand.
constexpr std::array<std::array<u16, 4>, 6> permutation_modes{{
    {0x3210, 0x4321, 0x5432, 0x6543},
    {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333},
    {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210},
    {0x1010, 0x3232, 0x1010, 0x3232},
}};

u32 permuted_byte(u32 a, u32 b, u32 selector) {
  const u32 byte = ((selector & 4) != 0 ? b : a) >> (selector & 3) * 8 & 0xff;
  return (selector & 8) != 0 ? (byte >> 7) * 0xff : byte;
}

}  // namespace

void describe_logic(Decoder& d) {
  with_width(d.type(), [&]<class T>(T) {
    const Value result = d.out(0, d.type());
    const Value a = d.in(1, d.type());
    if (d.opcode() == ptx::Opcode::not_) return d.map([](T x) { return ~x; }, result, {a});
    const Values both{a, d.in(2, d.type())};
    if (d.opcode() == ptx::Opcode::and_) return d.map([](T x, T y) { return x & y; }, result, both);
    if (d.opcode() == ptx::Opcode::or_) return d.map([](T x, T y) { return x | y; }, result, both);
    d.map([](T x, T y) { return x ^ y; }, result, both);
  });
}

void describe_cnot(Decoder& d) {
  with_type<u16, u32, u64>(d.type(), [&]<class T>(T) { d.apply<Style::scalar>([](T a) -> T { return a == 0; }); });
}

void describe_lop3(Decoder& d) {
  const auto [result, predicate] = d.out_pair(Type::b32, Type::pred);
  const auto look_up = [table = static_cast<u32>(d.operand(4).value)](u32 a, u32 b, u32 c) {
    const auto choose = [](u32 by, u32 one, u32 zero) { return (by & one) | (~by & zero); };
    const auto by_c = [&](u32 row) { return choose(c, 0 - (table >> (row + 1) & 1), 0 - (table >> row & 1)); };
    return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
  };
  d.map(look_up, result, {d.in(1, Type::b32), d.in(2, Type::b32), d.in(3, Type::b32)});
  if (const auto either = d.take_any({".and", ".or"})) {
    d.map<Style::scalar>([either](u32 bits, bool q) { return *either != 0 ? bits != 0 || q : bits != 0 && q; },
                         predicate, {result, d.in(5, Type::pred)});
  }
}

void describe_shl(Decoder& d) {
  with_width(d.type(), [&]<class T>(T) {
    const ptx::Operand& count = d.operand(2);
    if (count.kind == ptx::Operand::Kind::integer && static_cast<u64>(count.value) < bits_of<T>)
      return d.map([n = static_cast<int>(count.value)](T a) { return a << n; }, d.out(0, d.type()),
                   {d.in(1, d.type())});
    d.apply([](T a, u32 n) -> T { return (a << (T{n} % bits_of<T>)) & (T{n} < bits_of<T> ? ~T{0} : 0); });
  });
}

void describe_shr(Decoder& d) {
  with_integer(d.type(), [&]<class T>(T) {
    using Whole = decltype(+T{});
    d.apply([](T a, u32 n) -> T {
      const Whole shifted = Whole{a} >> static_cast<Whole>(std::min(n, bits_of<T> - 1));
      return shifted & (std::is_signed_v<T> || n < bits_of<T> ? ~Whole{0} : 0);
    });
  });
}

void describe_shf(Decoder& d) {
  const bool right = d.take_one({".l", ".r"}) == 1;
  const u32 kept = d.take_one({".wrap", ".clamp"}) == 0 ? 31 : ~0U;
  const auto funnel = [](u32 low, u32 high, u32 n) { return static_cast<u32>((u64{high} << 32 | low) >> u64{n}); };
  if (right) return d.apply([=](u32 a, u32 b, u32 n) { return funnel(a, b, std::min(n & kept, 32U)); });
  d.apply([=](u32 a, u32 b, u32 n) { return funnel(a, b, 32 - std::min(n & kept, 32U)); });
}

void describe_popc(Decoder& d) {
  with_type<u32, u64>(d.type(), [&]<class T>(T) { d.apply<Style::scalar>([](T a) { return std::popcount(a); }); });
}

void describe_clz(Decoder& d) {
  with_type<u32, u64>(d.type(), [&]<class T>(T) { d.apply<Style::scalar>([](T a) { return std::countl_zero(a); }); });
}

void describe_bfind(Decoder& d) {
  const bool as_shift = d.take(".shiftamt");
  with_type<u32, s32, u64, s64>(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([=](T a) -> u32 {
      const u32 zeros = std::countl_zero<std::make_unsigned_t<T>>(std::cmp_less(a, 0) ? ~a : a);
      if (zeros == bits_of<T>) return ~0U;
      return as_shift ? zeros : bits_of<T> - 1 - zeros;
    });
  });
}

void describe_fns(Decoder& d) {
  d.apply<Style::scalar>([](u32 mask, u32 base, s32 offset) {
    if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
    s64 left = std::abs(s64{offset});
    for (u32 position = base; position < 32; position += offset > 0 ? 1 : -1)
      if ((mask >> position & 1) != 0 && --left == 0) return position;
    return ~0U;
  });
}

void describe_brev(Decoder& d) {
  with_type<u32, u64>(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([](T a) {
      for (u32 width = 1; width < bits_of<T>; width *= 2) {
        const T lower = ~T{0} / ((T{1} << width) + 1);
        a = (a & lower) << width | (a >> width & lower);
      }
      return a;
    });
  });
}

void describe_bfe(Decoder& d) {
  with_type<u32, s32, u64, s64>(d.type(), [&]<class T>(T) {
    using U = std::make_unsigned_t<T>;
    d.apply<Style::scalar>([](U a, u8 position, u8 length) -> U {
      if (length == 0) return 0;
      const U field = position < bits_of<T> ? low_bits<U>(std::min<u32>(length, bits_of<T> - position)) : 0;
      const bool negative = std::is_signed_v<T> && (a >> std::min<u32>(position + length - 1, bits_of<T> - 1) & 1) != 0;
      return (a >> position % bits_of<T> & field) | (negative ? ~field : 0);
    });
  });
}

void describe_bfi(Decoder& d) {
  with_type<u32, u64>(d.type(), [&]<class T>(T) {
    d.apply<Style::scalar>([](T a, T b, u8 position, u8 length) {
      if (position >= bits_of<T>) return b;
      const T field = low_bits<T>(length) << position;
      return (a << position & field) | (b & ~field);
    });
  });
}

void describe_szext(Decoder& d) {
  const u32 kept = d.take_one({".wrap", ".clamp"}) == 0 ? 31 : ~0U;
  d.apply<Style::scalar>([=, with_sign = is_signed(d.type())](u32 a, u32 width) {
    const u32 field = low_bits<u32>(width & kept);
    const bool negative = with_sign && (a & field & ~(field >> 1)) != 0;
    return (a & field) | (negative ? ~field : 0);
  });
}

void describe_bmsk(Decoder& d) {
  const u32 kept = d.take_one({".wrap", ".clamp"}) == 0 ? 31 : ~0U;
  d.apply<Style::scalar>([=](u32 position, u32 width) {
    return (position & kept) < 32 ? low_bits<u32>(width & kept) << position % 32 : 0;
  });
}

void describe_prmt(Decoder& d) {
  Value selectors = d.in(3, Type::b32);
  if (const auto mode = d.take_any({".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"}))
    selectors = d.compute<Style::scalar>([mode](u32 c) -> u32 { return permutation_modes[*mode][c & 3]; }, {selectors});
  const auto permute = [](u32 a, u32 b, u32 c) {
    return permuted_byte(a, b, c) | permuted_byte(a, b, c >> 4) << 8 | permuted_byte(a, b, c >> 8) << 16 |
           permuted_byte(a, b, c >> 12) << 24;
  };
  d.map(permute, d.out(0, Type::b32), {d.in(1, Type::b32), d.in(2, Type::b32), selectors});
}

}  // namespace cuwhy::cpu
