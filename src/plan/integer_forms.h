// PTX's integer operations on linear forms. A form stands for a register modulo 2^bits.
#pragma once

#include <map>
#include <optional>

#include "plan/formulas.h"
#include "plan/linear.h"

namespace cuwhy::plan {

// The address of a base is a variable too, but has no range.
constexpr Variable first_base = 1 << 30;
inline bool has_base(const Linear& form) { return !form.is_constant() && form.terms.back().variable >= first_base; }

// The same modulo 2^bits, with every number in the signed range.
Linear wrapped(Linear form, uint32_t bits);
Wide value_of(int64_t constant, uint32_t bits, bool is_signed);

class IntegerForms {
 public:
  std::vector<Range> ranges;
  std::vector<uint32_t> depths;  // of the deepest loop in which each variable changes

  Variable add_variable(Range range, uint32_t depth);
  uint32_t depth_of(const Linear& form) const;

  // The register's very value, unless it may wrap.
  std::optional<Linear> exact(const Linear& form, uint32_t bits, bool is_signed) const;

  // For the operations from `add` to `bit_xor`. A result that is bounded but not linear becomes a variable, always the
  // same one for `index`.
  std::optional<Linear> apply(Formulas::NodeIndex index, const Formulas::Node& node, const Linear& a, const Linear& b);

 private:
  struct Division {
    Linear quotient, remainder;
  };
  std::optional<Division> divided(const Linear& form, int64_t divisor) const;
  std::optional<uint64_t> possible_bits(const Linear& form) const;
  Linear somewhere_in(Range range);
  std::optional<Linear> divide(const Formulas::Node& node, const Linear& a, Wide divisor);
  std::optional<Linear> mask(const Linear& a, int64_t mask);
  std::optional<Linear> on_exact_values(const Formulas::Node& node, const Linear& a, const Linear& b);

  std::map<Formulas::NodeIndex, Variable> variable_of_node_;
  Formulas::NodeIndex node_ = 0;
  uint32_t depth_ = 0;
};

}  // namespace cuwhy::plan
