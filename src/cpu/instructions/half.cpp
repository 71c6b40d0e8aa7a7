// Arithmetic on f16 and bf16, alone or in pairs: exact in doubles, then rounded once.
#include <algorithm>

#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using ptx::Opcode;

class HalfOperation {
 public:
  explicit HalfOperation(Decoder& d)
      : format_(format_of(d.type())),
        extreme_(d),
        opcode_(d.opcode()),
        pair_(is_pair(d.type())),
        flush_(d.take(".ftz")),
        saturate_(d.take(".sat")),
        relu_(d.take(".relu")) {}

  u32 operator()(u32 a, u32 b, u32 c) const {
    return one(a, b, c) | (pair_ ? one(a >> 16, b >> 16, c >> 16) << 16 : 0);
  }

 private:
  double exact(double a, double b, double c) const {
    switch (opcode_) {
      case Opcode::add: return sum_rounded_to_odd(a, b);
      case Opcode::sub: return sum_rounded_to_odd(a, -b);
      case Opcode::mul: return a * b;
      case Opcode::fma: return sum_rounded_to_odd(a * b, c);
      case Opcode::neg: return -a;
      case Opcode::abs: return std::fabs(a);
      case Opcode::tanh: return std::tanh(a);
      case Opcode::ex2: return std::exp2(a);
      default: return extreme_(static_cast<float>(a), static_cast<float>(b));
    }
  }

  u32 one(u32 a, u32 b, u32 c) const {
    const auto read = [&](u32 bits) { return format_.decode(flush_ ? format_.flushed(bits) : bits); };
    double value = exact(read(a), read(b), read(c));
    if (saturate_) value = saturated(value);
    if (relu_ && value <= 0) value = 0;
    const u32 bits = format_.encode(value);
    // Whether it is subnormal is judged after rounding it to full precision.
    const bool tiny = flush_ && (format_.encode(2 * value) & format_.nan()) >> format_.fraction_bits < 2;
    return tiny ? bits & format_.sign() : bits;
  }

  SmallFloat format_;
  Extreme extreme_;
  Opcode opcode_;
  bool pair_, flush_, saturate_, relu_;
};

}  // namespace

void describe_half(Decoder& d) {
  constexpr std::array known{Opcode::add, Opcode::sub,  Opcode::mul, Opcode::fma, Opcode::neg,
                             Opcode::abs, Opcode::tanh, Opcode::ex2, Opcode::min, Opcode::max};
  if (std::ranges::count(known, d.opcode()) == 0) throw Unsupported{};
  d.take_any({".rn", ".approx"});
  Values in;
  for (size_t index = 1; index <= 3; ++index)
    in.push_back(index < d.operand_count() ? d.in(index, Type::b32) : d.constant(0));
  d.map<Style::scalar>(HalfOperation(d), d.out(0, Type::b32), in);
}

}  // namespace cuwhy::cpu
