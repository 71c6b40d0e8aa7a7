// A kernel's formulas at one launch: each access as a linear form, with the inequalities that hold where it runs.
//
// All that is said is true of every execution of the access, with no wrap-around; what cannot be told is left unsaid.
// It says nothing of how the accesses of different threads are ordered.
#pragma once

#include <functional>
#include <optional>

#include "plan/formulas.h"
#include "plan/linear.h"

namespace cuwhy::plan {

// `x < n` has the room `n - 1 - x`. Guards that no thread of this launch fails are listed too.
struct Guard {
  Linear room;                              // at least 0
  uint32_t line = 0;                        // into Formulas::lines
  std::optional<Formulas::Argument> limit;  // where one side of the comparison is just that
};

std::vector<Linear> rooms_of(std::span<const Guard> guards);

struct Footprint {
  struct Access {
    bool may_run = true;           // if not, the rest is empty
    std::optional<Linear> offset;  // in bytes from the base
    std::vector<Guard> guards;
    std::vector<Guard> alternatives;  // hold on only some of the paths that lead here, as in `a || b`
    // It runs once for each value of the variables that meets the guards, and the only counters are its own loops'.
    bool is_complete = false;
    // Holds every byte that it touches, from the base. Its ends are ±`unbounded` without an offset.
    Range bytes = {-unbounded, unbounded};

    std::vector<Linear> rooms() const { return rooms_of(guards); }
  };

  // The range of each variable. The counters are the trips of each of Formulas::loops, and then values that are bounded
  // but not linear, such as `i % 3`. Take a counter for any value in its range, anew at each execution of an access.
  std::vector<Range> variables;
  std::vector<Access> accesses;  // one for each of Formulas::accesses
};

// All that a footprint depends on, so launches with equal inputs can share one.
struct LaunchInputs {
  facts::Dim3 grid = {}, block = {};
  std::vector<uint64_t> values;  // of Formulas::arguments, and then for each base whether it is not null
  bool operator==(const LaunchInputs&) const = default;
};

// `word_at` gives the 8 bytes at an offset in a parameter.
LaunchInputs inputs_of(const Formulas& formulas, const facts::Dim3& grid, const facts::Dim3& block,
                       const std::function<uint64_t(uint32_t parameter, uint32_t offset)>& word_at);

Footprint footprint_of(const Formulas& formulas, const LaunchInputs& inputs);

}  // namespace cuwhy::plan
