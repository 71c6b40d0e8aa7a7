#include <gmock/gmock.h>

#include <random>
#include <set>

#include "plan/footprint.h"
#include "ptx/parser.h"
#include "support/files.h"
#include "thread_run.h"

namespace cuwhy::plan {
namespace {

using testing::ElementsAre;

const ptx::Module& kernels() {
  static const std::string text = read_file(CUWHY_INDEXING_PTX).value();
  static const ptx::Module module = ptx::parse(text).value();
  return module;
}

struct Launched {
  Launched(const std::string& name, facts::Dim3 grid, facts::Dim3 block, uint32_t n, uint32_t m = 0)
      : kernel(*kernels().find_function(name)),
        arguments{1ULL << 40, 1ULL << 41, n, m},
        formulas(derive_formulas(kernels(), kernel)),
        inputs(inputs_of(formulas, grid, block, [&](uint32_t parameter, uint32_t) { return arguments[parameter]; })),
        footprint(footprint_of(formulas, inputs)) {}

  const Footprint::Access& last() const { return footprint.accesses.back(); }
  bool is_complete() const {
    return std::ranges::all_of(footprint.accesses, [](const auto& access) { return access.is_complete; });
  }

  const ptx::Function& kernel;
  std::array<uint64_t, 4> arguments;
  Formulas formulas;
  LaunchInputs inputs;
  Footprint footprint;
};

TEST(Formulas, GiveTheOffsetAndItsGuard) {
  const Launched launched("guarded", {4, 1, 1}, {256, 1, 1}, 1000);
  const Formulas::Access& store = launched.formulas.accesses.back();
  EXPECT_EQ(store.direction, facts::Direction::write);
  EXPECT_EQ(launched.formulas.bases[store.base].parameter, 0);
  EXPECT_EQ(launched.last().offset, (Linear{0, {{thread_variable(0), 4}, {block_variable(0), 1024}}}));
  ASSERT_EQ(launched.last().guards.size(), 1);
  const Guard& guard = launched.last().guards[0];
  EXPECT_EQ(guard.room, (Linear{999, {{thread_variable(0), -1}, {block_variable(0), -256}}}));
  EXPECT_EQ(guard.limit->parameter, 2);
  EXPECT_EQ(launched.formulas.lines[guard.line].line, 8);
  EXPECT_EQ(launched.last().bytes, (Range{0, 3999}));
  EXPECT_EQ(launched.footprint.accesses[0].bytes, (Range{4, 4003}));
}

TEST(Formulas, KeepAGuardThatNoThreadFails) {
  const Launched launched("plane", {2, 1, 1}, {16, 16, 1}, 30, 40);
  EXPECT_EQ(launched.last().guards.size(), 2);
  EXPECT_EQ(launched.last().bytes, (Range{0, 30 * 16 * 4 - 1}));
}

TEST(Formulas, AreCompleteForCountedLoops) {
  for (const char* name : {"grid_stride", "rows", "nested", "by_pointer", "interior"})
    EXPECT_TRUE(Launched(name, {2, 2, 1}, {4, 4, 1}, 101, 23).is_complete()) << name;
  EXPECT_EQ(Launched("grid_stride", {2, 1, 1}, {32, 1, 1}, 1000).last().bytes, (Range{0, 3999}));
}

TEST(Formulas, FollowALoopThatIsUnrolledAfterAPrologue) {
  const Launched launched("unrolled_grid_stride", {2, 1, 1}, {32, 1, 1}, 1000);
  for (const Footprint::Access& access : launched.footprint.accesses) {
    ASSERT_TRUE(access.offset);
    for (const Term& term : access.offset->terms)
      EXPECT_TRUE(term.variable < first_counter || term.coefficient % (64 * 4) == 0);
  }
}

TEST(Formulas, LoseNothingWhereBranchesMeet) {
  const Launched launched("after_a_branch", {2, 1, 1}, {32, 1, 1}, 100);
  EXPECT_FALSE(launched.footprint.accesses[1].is_complete);
  EXPECT_TRUE(launched.last().is_complete);
}

TEST(Formulas, SayWhatTheyDoNotKnow) {
  const Launched gathered("gathered", {1, 1, 1}, {32, 1, 1}, 0);
  EXPECT_FALSE(gathered.last().offset);
  EXPECT_GE(gathered.formulas.accesses.back().base, 0);
  EXPECT_TRUE(Launched("wrapping", {8, 1, 1}, {256, 1, 1}, 1 << 20).last().offset);
  EXPECT_FALSE(Launched("wrapping", {9, 1, 1}, {256, 1, 1}, 1 << 20).last().offset);
  EXPECT_FALSE(gathered.formulas.omits_accesses);
  EXPECT_TRUE(Launched("calling", {1, 1, 1}, {1, 1, 1}, 0).formulas.omits_accesses);
}

TEST(Formulas, CoverSharedMemory) {
  const Launched launched("tiled", {3, 1, 1}, {64, 1, 1}, 0, 5);
  std::vector<Range> shared;
  for (size_t index = 0; index < launched.formulas.accesses.size(); index++)
    if (launched.formulas.accesses[index].space == ptx::Space::shared)
      shared.push_back(launched.footprint.accesses[index].bytes);
  EXPECT_THAT(shared, ElementsAre(Range{0, 255}, Range{20, 23}));
}

TEST(Formulas, TellAnEmptyKernel) {
  EXPECT_TRUE(Launched("empty", {1, 1, 1}, {1, 1, 1}, 0).formulas.is_empty);
  EXPECT_FALSE(Launched("calling", {1, 1, 1}, {1, 1, 1}, 0).formulas.is_empty);
}

// The offsets that the footprint allows one thread; nothing if a counter has too many values to try.
std::optional<std::multiset<int64_t>> allowed_offsets(const Footprint::Access& access, std::vector<Range> variables) {
  for (Variable variable = first_counter; variable < variables.size(); variable++) {
    const auto [low, high] = variables[variable];
    const auto uses = [&](const Linear& form) { return form.coefficient(variable) != 0; };
    if (low == high || (!uses(*access.offset) && std::ranges::none_of(access.rooms(), uses))) continue;
    if (high - low > 200) return std::nullopt;
    std::multiset<int64_t> offsets;
    for (int64_t value = low; value <= high; value++) {
      variables[variable] = {value, value};
      auto some = allowed_offsets(access, variables);
      if (!some) return std::nullopt;
      offsets.merge(*some);
    }
    return offsets;
  }
  const auto holds = [&](const Linear& room) { return range_of(room, variables).low >= 0; };
  if (!std::ranges::all_of(access.rooms(), holds)) return std::multiset<int64_t>();
  return std::multiset{range_of(*access.offset, variables).low};
}

void compare_thread(const Launched& launched, std::mt19937& random) {
  std::vector<Range> variables = launched.footprint.variables;
  std::array<int64_t, 12> specials = {};
  for (Variable variable = 0; variable < first_counter; variable++) {
    specials[6 + variable] = variables[variable].high + 1;
    specials[variable] = random() % specials[6 + variable];
    variables[variable] = {specials[variable], specials[variable]};
  }
  const auto ran = ThreadRun(launched.kernel, launched.arguments, specials).run();
  for (size_t index = 0; index < launched.formulas.accesses.size(); index++) {
    const Formulas::Access& listed = launched.formulas.accesses[index];
    const Footprint::Access& access = launched.footprint.accesses[index];
    const Formulas::Base& base = launched.formulas.bases.at(listed.base);
    std::multiset<int64_t> offsets;
    for (const auto& [statement, address] : ran)
      if (statement == listed.statement)
        offsets.insert(address - (base.variable.empty() ? launched.arguments[base.parameter] : 0));
    SCOPED_TRACE(testing::Message() << "access " << index);
    for (const int64_t offset : offsets) ASSERT_TRUE(offset >= access.bytes.low && offset + 3 <= access.bytes.high);
    const auto allowed = access.offset ? allowed_offsets(access, variables) : std::nullopt;
    if (!allowed) continue;
    for (const int64_t offset : offsets) ASSERT_TRUE(allowed->contains(offset));
    if (access.is_complete) {
      ASSERT_EQ(offsets, *allowed);
    }
  }
}

TEST(Formulas, AgreeWithRunsOfRandomLaunches) {
  std::mt19937 random(5);
  const auto up_to = [&](uint32_t most) { return static_cast<uint32_t>(1 + random() % most); };
  for (const ptx::Function& kernel : kernels().functions) {
    for (int round = 0; round < 40 && kernel.is_kernel && kernel.name != "calling"; round++) {
      // A negative count never ends a loop over size_t.
      const uint32_t n = up_to(70) - (kernel.name == "grid_stride" ? 1 : 3);
      const Launched launched(std::string(kernel.name), {up_to(3), up_to(2), 1}, {up_to(8), up_to(3), 1}, n,
                              up_to(14) - 1);
      SCOPED_TRACE(testing::Message() << kernel.name << ", round " << round);
      for (int thread = 0; thread < 4; thread++) ASSERT_NO_FATAL_FAILURE(compare_thread(launched, random));
    }
  }
}

TEST(Linear, SearchAgreesWithTryingEveryPoint) {
  std::mt19937 random(7);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto some_form = [&] {
    Linear form = {between(-20, 60)};
    for (Variable variable = 0; variable < 3; variable++) form = form.plus(Linear::of(variable), between(-9, 9));
    return form;
  };
  for (int round = 0; round < 300; round++) {
    const std::vector<Range> box = {{0, between(0, 6)}, {0, between(0, 6)}, {between(-3, 0), between(0, 3)}};
    const std::vector rooms = {some_form(), some_form(), some_form()};
    const Linear form = some_form();
    std::set<int64_t> values;
    for (int64_t x = box[0].low; x <= box[0].high; x++)
      for (int64_t y = box[1].low; y <= box[1].high; y++)
        for (int64_t z = box[2].low; z <= box[2].high; z++) {
          const std::array<Range, 3> point = {{{x, x}, {y, y}, {z, z}}};
          if (std::ranges::all_of(rooms, [&](const Linear& room) { return range_of(room, point).low >= 0; }))
            values.insert(range_of(form, point).low);
        }
    const int64_t wanted = between(-20, 60);
    ASSERT_EQ(can_fall_in(form, {wanted, wanted}, rooms, box), values.contains(wanted) ? Answer::yes : Answer::no);
    ASSERT_EQ(highest_of(form, rooms, box), values.empty() ? std::nullopt : std::optional(*values.rbegin()));
  }
}

}  // namespace
}  // namespace cuwhy::plan
