#pragma once

#include <cstdint>
#include <string_view>

namespace cuwhy::ptx {

// clang-format off
enum class Type : uint8_t {
  none, pred,
  b8, b16, b32, b64, b128, u8, u16, u32, u64, s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, tf32, f32, f32x2, f64,
  u16x2, s16x2, e4m3, e5m2, e4m3x2, e5m2x2,
  texref, samplerref, surfref,
  b1, u2, s2, u4, s4, e2m1, e2m3, e3m2, ue8m0, ue4m3, e2m1x2, e2m3x2, e3m2x2, ue8m0x2,
  e4m3x4, e5m2x4, e2m1x4, e2m3x4, e3m2x4,
};
// clang-format on

// `.shared::cta` is `shared`; `.param::entry` and `.param::func` are `param`.
enum class Space : uint8_t { generic, reg, global, shared, shared_cluster, local, constant, param, tex };

// In bytes; 0 for a type that has no size in memory.
uint32_t size_of(Type type);

// With the dot: ".u32", ".const". `none` and `generic` give "".
std::string_view name_of(Type type);
std::string_view name_of(Space space);

// The reverse of name_of; `none` and `generic` for any other word.
Type type_named(std::string_view word);
Space space_named(std::string_view word);

// In bits; 1 for a predicate.
uint32_t width_of(Type type);

enum class TypeClass : uint8_t { other, predicate, bits, unsigned_integer, signed_integer, floating, opaque };
TypeClass class_of(Type type);

// Whether a register or variable may be declared with it. The others exist only in mnemonics.
bool is_fundamental(Type type);

}  // namespace cuwhy::ptx
