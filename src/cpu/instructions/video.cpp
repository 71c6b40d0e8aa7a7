// The video instructions that work on two half-words or four bytes at once, as __vabsdiffu4 and its kin use them.
#include <algorithm>

#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

enum class Operation { add, sub, avrg, absdiff, min, max, eq, ne, lt, le, gt, ge };

s32 operate(Operation operation, s32 a, s32 b) {
  const s32 sum = a + b;
  const std::array<s32, 12> results{sum,
                                    a - b,
                                    (sum + (sum >= 0 ? 1 : 0)) >> 1,
                                    std::abs(a - b),
                                    std::min(a, b),
                                    std::max(a, b),
                                    a == b,
                                    a != b,
                                    a<b, a <= b, a>
                                        b,
                                    a >= b};
  return results[static_cast<size_t>(operation)];
}

// The digits of a selector such as .b3210, lowest part first; without one, the parts from `first` on.
std::vector<u32> selected_parts(const ptx::Operand& operand, u32 first, u32 count) {
  std::vector<u32> parts;
  const std::string_view selector = operand.kind == ptx::Operand::Kind::reg ? operand.selector() : "";
  for (size_t at = selector.size(); at > 2; --at) parts.push_back((selector[at - 1] - '0') % (2 * count));
  while (selector.empty() && parts.size() < count) parts.push_back(first + parts.size());
  return parts;
}

struct Video {
  u32 operator()(u32 a, u32 b, u32 c) const {
    const u32 field = (1U << width) - 1;
    const auto part = [&](u32 index, bool with_sign) {
      const auto bits = static_cast<s32>((u64{b} << 32 | a) >> index * width & field);
      return with_sign && bits > static_cast<s32>(field / 2) ? bits - (1 << width) : bits;
    };
    const s32 lowest = signed_result ? -(1 << (width - 1)) : 0;
    for (const u32 index : written) {
      s32 result = operate(operation, part(from_a[index], signed_a), part(from_b[index], signed_b));
      if (saturate) result = std::clamp<s32>(result, lowest, lowest + field);
      c = accumulate ? c + result : (c & ~(field << index * width)) | (result & field) << index * width;
    }
    return c;
  }

  Operation operation;
  u32 width;
  bool signed_result, signed_a, signed_b, saturate, accumulate;
  std::vector<u32> written, from_a, from_b;
};

Operation take_operation(Decoder& d, std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"add", "sub", "avrg", "absdiff", "min", "max"};
  const size_t index = std::ranges::find(names, name) - names.begin();
  return static_cast<Operation>(name == "set" ? index + d.take_one({".eq", ".ne", ".lt", ".le", ".gt", ".ge"}) : index);
}

}  // namespace

void describe_video(Decoder& d) {
  const std::string_view name = ptx::name_of(d.opcode());
  const u32 count = name.back() - '0';
  const size_t first_source = d.form().types.size() == 3 ? 1 : 0;
  const Video* const video =
      d.keep(Video{take_operation(d, name.substr(1, name.size() - 2)), 32 / count, is_signed(d.type()),
                   is_signed(d.type(first_source)), is_signed(d.type(first_source + 1)), d.take(".sat"), d.take(".add"),
                   selected_parts(d.operand(0), 0, count), selected_parts(d.operand(1), 0, count),
                   selected_parts(d.operand(2), count, count)});
  if (video->from_a.size() != count || video->from_b.size() != count ||
      std::ranges::any_of(video->written, [&](u32 part) { return part >= count; }))
    throw Unsupported{};
  d.apply<Style::scalar>([video](u32 a, u32 b, u32 c) { return (*video)(a, b, c); });
}

}  // namespace cuwhy::cpu
