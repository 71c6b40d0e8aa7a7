#include "ptx/ir.h"

#include <algorithm>

namespace cuwhy::ptx {
namespace {

uint64_t saturating_product(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

}  // namespace

std::string_view Operand::selector() const {
  if (kind > Kind::unresolved) return {};
  const size_t dot = name.find('.');
  return dot == std::string_view::npos ? std::string_view() : name.substr(dot);
}

uint64_t Operand::element_count() const {
  uint64_t count = 0;
  for (const Operand& item : items) count += 1 + (item.is_literal() ? item.index : 0);
  return count;
}

bool Form::has(std::string_view modifier) const { return std::ranges::find(modifiers, modifier) != modifiers.end(); }

uint64_t Variable::size() const {
  uint64_t bytes = uint64_t{size_of(type)} * vector;
  for (const uint64_t dimension : dimensions) {
    bytes = saturating_product(bytes, dimension == 0 && initializer ? initializer->element_count() : dimension);
  }
  return bytes;
}

uint32_t Variable::effective_alignment() const { return std::max({alignment, size_of(type) * vector, 1U}); }

uint32_t Function::register_count() const {
  return registers.empty() ? 0 : registers.back().first + registers.back().count;
}

const Registers& Function::declaration_of(uint32_t register_index) const {
  return *(std::ranges::upper_bound(registers, register_index, {}, &Registers::first) - 1);
}

const Function* Module::find_function(std::string_view name) const {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

}  // namespace cuwhy::ptx
