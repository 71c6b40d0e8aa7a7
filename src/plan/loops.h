// Tests hoisted out of counted loops.
//
// An address that moves by a fixed step stays within its array if it does so on the first and the last trip. Both are
// worked out before the loop, by running its address arithmetic with the induction registers set to those trips'
// values. The number of the last trip is only a guess, which is then confirmed: the loop's own condition must end it
// there.
#pragma once

#include "plan/schedule.h"

namespace cuwhy::plan {

struct HoistedTest {
  Test test;
  Source source;          // the bounds, as they are at the start of a trip
  bool may_wrap = false;  // the address is made from 32-bit values, so its even steps need confirming
};

struct Loop {
  uint32_t label = 0;
  ptx::Operand repeats;                // the predicate that goes back to the label
  std::optional<uint32_t> exit_label;  // where the loop goes on, if not to the next statement
  StatementIndex end = 0;              // the statement after its branches

  std::vector<Register> inductions;
  std::vector<StatementIndex> arithmetic;  // computes their next values, the hoisted addresses and `repeats`
  std::vector<HoistedTest> tests;
  std::vector<uint32_t> hoisted_accesses;

  // The last trip is (distance from `counter` to `limit` + rounding) / |step|, as at the `setp` of `condition`.
  StatementIndex condition = 0;
  const ptx::Operand *counter = nullptr, *limit = nullptr;
  int64_t step = 0, rounding = 0;
};

// Nothing unless `body` is the whole of a counted loop that starts at `label`, with a test to hoist.
std::optional<Loop> plan_loop(const ptx::Function& function, const Origins& origins,
                              std::span<const CheckedAccess> accesses, uint32_t label, Span body);

}  // namespace cuwhy::plan
