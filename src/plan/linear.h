// Linear forms over the variables of a launch, and what can be said of their values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace cuwhy::plan {

using Wide = __int128;

// %tid.x to .z, %ctaid.x to .z, and then the counters: see Footprint.
using Variable = uint32_t;
constexpr Variable thread_variable(int axis) { return axis; }
constexpr Variable block_variable(int axis) { return 3 + axis; }
constexpr Variable first_counter = 6;

// Both ends are included.
struct Range {
  int64_t low = 0, high = 0;
  bool is_empty() const { return low > high; }
  bool holds(int64_t value) const { return low <= value && value <= high; }
  bool operator==(const Range&) const = default;
};

Range hull(Range a, Range b);

struct Term {
  Variable variable = 0;
  int64_t coefficient = 0;
  bool operator==(const Term&) const = default;
};

// constant + the sum of coefficient * variable. Its arithmetic wraps at 64 bits.
struct Linear {
  int64_t constant = 0;
  std::vector<Term> terms;  // by variable; no coefficient is 0

  static Linear of(Variable variable) { return {0, {{variable, 1}}}; }
  bool is_constant() const { return terms.empty(); }
  int64_t coefficient(Variable variable) const;
  Linear plus(const Linear& other, int64_t factor = 1) const;
  Linear plus(int64_t amount) const { return plus(Linear{amount}); }
  Linear minus(const Linear& other) const { return plus(other, -1); }
  Linear times(int64_t factor) const { return Linear().plus(*this, factor); }
  Linear with(Variable variable, const Linear& value) const;
  bool operator==(const Linear&) const = default;
};

// Ends beyond this stand for "no bound".
constexpr int64_t unbounded = int64_t{1} << 61;

// The values that `form` takes while each variable stays in its range.
Range range_of(const Linear& form, std::span<const Range> variables);

// No value is outside this where all of `known` are at least 0. It is empty if they cannot be.
Range range_of(const Linear& form, std::span<const Range> variables, std::span<const Linear> known);

// Whether some values of the variables make all of `rooms` at least 0. The search gives up after a fixed effort.
enum class Answer { no, yes, unknown };
Answer can_hold(std::span<const Linear> rooms, std::span<const Range> variables);
// The same, with an effort of the caller's choice.
struct BoxSearch {
  int64_t boxes_left = 1000;
  std::vector<Range> found;  // after a yes: any values of these will do
};
Answer can_hold(std::span<const Linear> rooms, std::span<const Range> variables, BoxSearch& search);
// The same, with `form` in `range` too.
Answer can_fall_in(const Linear& form, Range range, std::vector<Linear> rooms, std::span<const Range> variables);

// A quick test that spares the search for tiles and interleaved parts. If false, `form` is never in `wanted`.
bool may_be_in(const Linear& form, Range wanted, std::span<const Range> variables, std::span<const Linear> known);

// The very highest value where all of `rooms` are at least 0, if it can be found.
std::optional<int64_t> highest_of(const Linear& form, const std::vector<Linear>& rooms,
                                  std::span<const Range> variables);

Wide floor_divided(Wide dividend, Wide divisor);

}  // namespace cuwhy::plan
