#include "plan/plan.h"

#include <gmock/gmock.h>

#include "ptx/parser.h"

namespace cuwhy::plan {
namespace {

// The plan of a kernel with the parameters `a`, `b` and `n`, loaded into %a, %b and %n.
class Planned {
 public:
  explicit Planned(const std::string& body, const std::string& before = "")
      : text_(".version 8.0\n.target sm_80\n.address_size 64\n" + before +
              ".entry k(.param .u64 a, .param .u64 b, .param .u32 n) {\n"
              ".reg .b64 %a, %b, %q<9>; .reg .b32 %n, %r<9>; .reg .pred %p; .shared .align 4 .b8 tile[64];\n"
              "ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u32 %n, [n];\n" +
              body + "\nret; }"),
        module_(ptx::parse(text_).value()),
        index_(module_.find_function("k") - module_.functions.data()),
        plan_(make_plan(module_, {&index_, 1})) {}

  const Result<std::unique_ptr<Plan>>& plan() const { return plan_; }
  const FunctionPlan& kernel() const { return plan_.value()->functions.at(index_); }
  const CheckedAccess& last_access() const { return kernel().accesses.back(); }

  // The parameter that alone reaches the last access, or -1.
  int parameter() const {
    const Origin* origin = kernel().origins.fixed_origin(last_access().source);
    return origin && origin->kind == Origin::Kind::parameter ? static_cast<int>(origin->index) : -1;
  }
  std::vector<size_t> tests_by_phase() const {
    std::vector<size_t> counts;
    for (const Phase& phase : kernel().regions.back().phases) counts.push_back(phase.tests.size());
    return counts;
  }

 private:
  std::string text_;
  ptx::Module module_;
  uint32_t index_;
  Result<std::unique_ptr<Plan>> plan_;
};

using testing::ElementsAre;

TEST(Origins, FollowAPointerThroughSums) {
  EXPECT_EQ(Planned("mul.wide.u32 %q0, %n, 4; add.s64 %q1, %q0, %b; st.u32 [%q1], 0;").parameter(), 1);
}

TEST(Origins, TakeTheConvertedOperandForThePointer) {
  EXPECT_EQ(Planned("cvta.to.global.u64 %q0, %b; add.s64 %q1, %a, %q0; st.global.u8 [%q1], 0;").parameter(), 1);
}

TEST(Origins, LeaveAChoiceBetweenPointersToRunTime) {
  const Planned planned("setp.eq.u32 %p, %n, 0; selp.b64 %q0, %a, %b, %p; st.u32 [%q0], 0;");
  EXPECT_EQ(planned.last_access().source.kind, Source::Kind::carried);
  EXPECT_FALSE(planned.last_access().doubtful);
  EXPECT_EQ(planned.kernel().bounded_parameters.size(), 2);
}

TEST(Origins, DoubtAPointerPlusADistance) {
  EXPECT_TRUE(Planned("sub.s64 %q0, %b, %a; add.s64 %q1, %a, %q0; st.u32 [%q1], 0;").last_access().doubtful);
}

TEST(Origins, DoubtADistanceThatTheCompilerHasRegrouped) {
  EXPECT_TRUE(Planned("cvta.to.global.u64 %q0, %a; mov.u64 %q1, 8; sub.s64 %q2, %q1, %a; add.s64 %q3, %q2, %b;"
                      "add.s64 %q4, %q0, %q3; st.global.u8 [%q4], 0;")
                  .last_access()
                  .doubtful);
}

TEST(Proofs, DropAConstantOffsetOnlyInsideItsVariable) {
  EXPECT_TRUE(Planned("st.shared.u32 [tile+60], 0;").kernel().accesses.empty());
  EXPECT_EQ(Planned("st.shared.u32 [tile+64], 0;").kernel().accesses.size(), 1);
  EXPECT_EQ(Planned("st.shared.u32 [tile+2], 0;").kernel().accesses.size(), 1);
}

TEST(Proofs, LeaveAlignmentToTheLaunchOnlyIfEveryStepKeepsIt) {
  EXPECT_TRUE(Planned("mul.wide.u32 %q0, %n, 8; add.s64 %q1, %a, %q0; st.u32 [%q1+4], 0;").last_access().aligned);
  EXPECT_FALSE(Planned("mul.wide.u32 %q0, %n, 2; add.s64 %q1, %a, %q0; st.u32 [%q1], 0;").last_access().aligned);
  EXPECT_FALSE(
      Planned("cvta.to.global.u64 %q0, %a; add.s64 %q1, %q0, %b; st.global.u32 [%q1], 0;").last_access().aligned);
}

TEST(Schedule, GroupsOffsetsOfOneBaseUntilItChanges) {
  EXPECT_THAT(Planned("ld.u32 %r0, [%a]; ld.u32 %r1, [%a+4]; st.u32 [%a+-8], %r0;").tests_by_phase(), ElementsAre(1));
  EXPECT_THAT(Planned("ld.u32 %r0, [%a]; add.s64 %a, %a, 64; ld.u32 %r1, [%a];").tests_by_phase(), ElementsAre(1, 1));
}

TEST(Schedule, KeepsIndependentGathersSideBySide) {
  const Planned planned(
      "ld.u32 %r0, [%a]; mul.wide.u32 %q0, %r0, 4; add.s64 %q1, %b, %q0; ld.u32 %r1, [%q1];"
      "ld.u32 %r2, [%a+4]; mul.wide.u32 %q2, %r2, 4; add.s64 %q3, %b, %q2; ld.u32 %r3, [%q3];");
  EXPECT_THAT(planned.tests_by_phase(), ElementsAre(1, 2));
}

TEST(Schedule, NeverMovesALoadAcrossAStore) {
  const Planned planned(
      "ld.u32 %r0, [%a]; mul.wide.u32 %q0, %r0, 4; add.s64 %q1, %b, %q0; st.u32 [%q1], 0; ld.u32 %r2, [%a+4];");
  EXPECT_THAT(planned.tests_by_phase(), ElementsAre(1, 2));
}

TEST(Loops, HoistEvenStepsAndNothingElse) {
  const auto loop = [](const std::string& step) {
    return Planned("mov.u32 %r0, 0; again: ld.u32 %r1, [%a];" + step +
                   "add.s32 %r0, %r0, 1; setp.lt.s32 %p, %r0, %n; @%p bra again;");
  };
  EXPECT_THAT(loop("add.s64 %a, %a, 4;").tests_by_phase(), ElementsAre(0));
  EXPECT_FALSE(loop("mul.wide.u32 %q0, %r1, 4; add.s64 %a, %a, %q0;").kernel().regions.back().loop);
  EXPECT_FALSE(loop("mul.wide.u32 %q0, %r0, 4; add.s64 %a, %a, %q0;").kernel().regions.back().loop);
}

TEST(Reach, RefusesACallWithoutPtx) {
  EXPECT_THAT(Planned("call elsewhere, ();", ".extern .func elsewhere();\n").plan().error(),
              testing::HasSubstr("`elsewhere`"));
}

TEST(Reach, NamesAccessesThatHaveNoTest) {
  EXPECT_THAT(Planned("mbarrier.init.shared.b64 [tile], 1;").plan().value()->untested, ElementsAre("mbarrier"));
  EXPECT_TRUE(Planned("prefetch.global.L2 [%a];").plan().value()->untested.empty());
}

}  // namespace
}  // namespace cuwhy::plan
