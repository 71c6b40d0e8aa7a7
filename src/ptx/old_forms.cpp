#include "ptx/old_forms.h"

#include <algorithm>
#include <array>

namespace cuwhy::ptx {
namespace {

std::string_view implied_precision(const Form& form) {
  const bool is_single = form.type() == Type::f32;
  if (!is_single && form.type() != Type::f64) return "";
  switch (form.opcode) {
    case Opcode::mad: return ".rn";
    case Opcode::div:
    case Opcode::rcp:
    case Opcode::sqrt: return is_single ? ".approx.ftz" : ".rn";
    case Opcode::rsqrt:
    case Opcode::sin:
    case Opcode::cos:
    case Opcode::lg2:
    case Opcode::ex2: return is_single ? ".approx.ftz" : ".approx";
    default: return "";
  }
}

}  // namespace

std::string with_explicit_precision(const Form& form) {
  constexpr auto precisions = std::to_array<std::string_view>({".rn", ".rz", ".rm", ".rp", ".approx", ".full"});
  std::string mnemonic(form.mnemonic);
  if (std::ranges::find_first_of(form.modifiers, precisions) == form.modifiers.end())
    mnemonic.insert(std::min(mnemonic.find('.'), mnemonic.size()), implied_precision(form));
  return mnemonic;
}

}  // namespace cuwhy::ptx
