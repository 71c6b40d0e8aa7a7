#include "ptx/link.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace cuwhy::ptx {
namespace {

using testing::HasSubstr;
using testing::Not;

Result<std::string> link_two(const std::string& first, const std::string& second) {
  const std::string units[] = {".version 8.0\n.target sm_80\n" + first, ".version 8.4\n.target sm_90\n" + second};
  return link(units);
}

TEST(Link, ResolvesExternalNamesAndKeepsTheRestDeclared) {
  const std::string text = link_two(".extern .func f; .extern .func g; .extern .global .u32 v; .entry k { call f; }",
                                    ".visible .global .u32 v = 7; .visible .func f { ret; }")
                               .value();
  EXPECT_THAT(text, HasSubstr(".version 8.4\n.target sm_90\n"));
  EXPECT_THAT(text, HasSubstr(".extern .func g;"));
  EXPECT_THAT(text, Not(HasSubstr(".extern .func f")));
  EXPECT_THAT(text, Not(HasSubstr(".extern .global")));
}

TEST(Link, PrefersAStrongDefinitionAndRefusesTwo) {
  EXPECT_THAT(link_two(".weak .func f { trap; }", ".visible .func f { ret; }").value(), Not(HasSubstr("trap")));
  EXPECT_THAT(link_two(".visible .func f { trap; }", ".visible .func f { ret; }").error(), HasSubstr("`f` is defined"));
}

TEST(Link, DefinesAVariableBeforeAnInitialiserTakesItsAddress) {
  EXPECT_THAT(link_two(".extern .global .u32 v; .global .u64 p = generic(v);", ".visible .global .u32 v = 7;").value(),
              HasSubstr("sm_90\n.visible .global .u32 v = 7;\n.global .u64 p = generic(v);\n"));
}

TEST(Link, KeepsInternalNamesAndFilesApart) {
  const std::string unit = ".global .u32 v; .func f { .reg .b64 a; .loc 1 2 3\nmov.u64 a, v; } .file 1 ";
  const std::string text = link_two(unit + "\"a.cu\"", unit + "\"b.cu\"").value();
  EXPECT_THAT(text, HasSubstr(".loc 1 2 3\n\tmov.u64 a, v;"));
  EXPECT_THAT(text, HasSubstr(".loc 2 2 3\n\tmov.u64 a, v$1;"));
  EXPECT_THAT(text, HasSubstr(".file 2 \"b.cu\""));
}

}  // namespace
}  // namespace cuwhy::ptx
