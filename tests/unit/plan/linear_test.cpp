#include "plan/linear.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace cuwhy::plan {
namespace {

bool meets(std::span<const Linear> rooms, std::span<const Range> point) {
  return std::ranges::all_of(rooms, [&](const Linear& room) { return range_of(room, point).low >= 0; });
}

bool has_solution(std::span<const Linear> rooms, const std::vector<Range>& box) {
  for (int64_t x = box[0].low; x <= box[0].high; x++)
    for (int64_t y = box[1].low; y <= box[1].high; y++)
      for (int64_t z = box[2].low; z <= box[2].high; z++)
        if (meets(rooms, std::array<Range, 3>{{{x, x}, {y, y}, {z, z}}})) return true;
  return false;
}

TEST(BoxSearch, AgreesWithTryingEveryPoint) {
  std::mt19937 random(7);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  const auto any_form = [&] {
    Linear form = {between(-40, 40)};
    for (Variable variable = 0; variable < 3; variable++) form = form.plus(Linear::of(variable), between(-12, 12));
    return form;
  };
  int solved = 0, ruled_out = 0;
  for (int round = 0; round < 1000; round++) {
    const std::vector<Range> box = {{0, between(0, 6)}, {between(-3, 0), 3}, {1, between(1, 5)}};
    const Linear form = any_form();
    const Range wanted = {0, between(0, 2)};
    const std::vector<Linear> rooms = {form, form.times(-1).plus(wanted.high), any_form()};
    BoxSearch search;
    const bool is_solved = can_hold(rooms, box, search) == Answer::yes;
    const bool is_possible = may_be_in(form, wanted, box, std::span(rooms).last(1));
    ASSERT_EQ(is_solved, has_solution(rooms, box)) << round;
    ASSERT_TRUE(!is_solved || (is_possible && meets(rooms, search.found))) << round;
    solved += is_solved;
    ruled_out += !is_possible;
  }
  EXPECT_GT(solved, 100);
  EXPECT_GT(ruled_out, 100);
}

TEST(BoxSearch, FindsNothingWithoutABudget) {
  BoxSearch search = {0};
  EXPECT_EQ(can_hold({}, {}, search), Answer::unknown);
}

}  // namespace
}  // namespace cuwhy::plan
