#include "ptx/types.h"

#include <array>

namespace cuwhy::ptx {
namespace {

struct TypeRow {
  std::string_view name;
  uint32_t width;
  TypeClass type_class;
  bool fundamental = false;
};

constexpr TypeClass kBits = TypeClass::bits, kUnsigned = TypeClass::unsigned_integer,
                    kSigned = TypeClass::signed_integer, kFloat = TypeClass::floating, kOther = TypeClass::other;

// In the order of the enumerators.
// clang-format off
constexpr auto kTypes = std::to_array<TypeRow>({
    {"", 0, kOther}, {".pred", 1, TypeClass::predicate, true},
    {".b8", 8, kBits, true}, {".b16", 16, kBits, true}, {".b32", 32, kBits, true}, {".b64", 64, kBits, true},
    {".b128", 128, kBits, true},
    {".u8", 8, kUnsigned, true}, {".u16", 16, kUnsigned, true}, {".u32", 32, kUnsigned, true},
    {".u64", 64, kUnsigned, true},
    {".s8", 8, kSigned, true}, {".s16", 16, kSigned, true}, {".s32", 32, kSigned, true}, {".s64", 64, kSigned, true},
    {".f16", 16, kFloat, true}, {".f16x2", 32, kFloat, true}, {".bf16", 16, kOther}, {".bf16x2", 32, kOther},
    {".tf32", 32, kOther}, {".f32", 32, kFloat, true}, {".f32x2", 64, kOther}, {".f64", 64, kFloat, true},
    {".u16x2", 32, kOther}, {".s16x2", 32, kOther}, {".e4m3", 8, kOther}, {".e5m2", 8, kOther},
    {".e4m3x2", 16, kOther}, {".e5m2x2", 16, kOther},
    {".texref", 0, TypeClass::opaque, true}, {".samplerref", 0, TypeClass::opaque, true},
    {".surfref", 0, TypeClass::opaque, true},
    {".b1", 1, kOther}, {".u2", 2, kOther}, {".s2", 2, kOther}, {".u4", 4, kOther}, {".s4", 4, kOther},
    {".e2m1", 4, kOther}, {".e2m3", 6, kOther}, {".e3m2", 6, kOther}, {".ue8m0", 8, kOther}, {".ue4m3", 8, kOther},
    {".e2m1x2", 8, kOther}, {".e2m3x2", 16, kOther}, {".e3m2x2", 16, kOther}, {".ue8m0x2", 16, kOther},
    {".e4m3x4", 32, kOther}, {".e5m2x4", 32, kOther}, {".e2m1x4", 16, kOther}, {".e2m3x4", 32, kOther},
    {".e3m2x4", 32, kOther},
});
// clang-format on
static_assert(kTypes.size() == static_cast<size_t>(Type::e3m2x4) + 1);

constexpr auto kSpaces = std::to_array<std::string_view>(
    {"", ".reg", ".global", ".shared", ".shared::cluster", ".local", ".const", ".param", ".tex"});

const TypeRow& row_of(Type type) { return kTypes[static_cast<size_t>(type)]; }

}  // namespace

uint32_t size_of(Type type) { return row_of(type).width / 8; }
uint32_t width_of(Type type) { return row_of(type).width; }
TypeClass class_of(Type type) { return row_of(type).type_class; }
bool is_fundamental(Type type) { return row_of(type).fundamental; }
std::string_view name_of(Type type) { return row_of(type).name; }
std::string_view name_of(Space space) { return kSpaces[static_cast<size_t>(space)]; }

Type type_named(std::string_view word) {
  for (size_t i = 1; i < kTypes.size(); ++i) {
    if (kTypes[i].name == word) return static_cast<Type>(i);
  }
  return Type::none;
}

Space space_named(std::string_view word) {
  if (word == ".shared::cta") return Space::shared;
  if (word == ".param::entry" || word == ".param::func") return Space::param;
  for (size_t i = 1; i < kSpaces.size(); ++i) {
    if (kSpaces[i] == word) return static_cast<Space>(i);
  }
  return Space::generic;
}

}  // namespace cuwhy::ptx
