#include "ptx/parser.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ptx/printer.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;
using testing::HasSubstr;

constexpr std::string_view kHeader = ".version 9.0\n.target sm_90a\n.address_size 64\n";

class Kernel {
 public:
  explicit Kernel(std::string_view body)
      : text_(std::string(kHeader) + ".global .b32 table[8];\n.entry k(.param .u64 out) {\n" +
              ".reg .pred p; .reg .b32 %r<4>; .reg .b64 a;\n" + std::string(body) + "\n}"),
        module_(parse(text_).value()) {}

  const Function& function() const { return module_.functions.back(); }
  const Instruction& operator[](size_t index) const {
    for (const Statement& statement : function().body) {
      const auto* instruction = std::get_if<Instruction>(&statement.what);
      if (instruction && index-- == 0) return *instruction;
    }
    throw std::out_of_range("no such instruction");
  }

 private:
  std::string text_;
  Module module_;
};

TEST(Parser, AnInnerRegisterHidesAnOuterOneOnlyInItsScope) {
  const Kernel k("{ .reg .b32 %r<2>; add.s32 %r1, %r3, 1; } mov.b32 %r1, 0; { .reg .b32 %r1; mov.b32 %r1, 0; }");
  EXPECT_EQ(k[0].operands[0].index, 7);
  EXPECT_EQ(k[0].operands[1].index, 4);
  EXPECT_EQ(k[1].operands[0].index, 2);
  EXPECT_EQ(k[2].operands[0].index, 8);
  EXPECT_EQ(k.function().declaration_of(4).name, "%r");
}

TEST(Parser, ABranchFindsTheLabelOfTheInnermostScope) {
  const Kernel k("L: { bra L; L: bra OUT; } { bra L; { bra L; } L: } { bra L; } bra IN; { IN: } OUT: ret;");
  EXPECT_EQ(k[0].operands[0].index, 1);
  EXPECT_EQ(k.function().labels[k[1].operands[0].index].name, "OUT");
  EXPECT_EQ(k[2].operands[0].index, 2);
  EXPECT_EQ(k[3].operands[0].index, 2);
  EXPECT_EQ(k[4].operands[0].index, 0);
  EXPECT_EQ(k[5].operands[0].kind, Kind::unresolved);
}

TEST(Parser, ReadsAddresses) {
  const Kernel k("ld.global.b32 %r0, [table+4*2]; ld.global.b32 %r0, table[3]; mov.u64 a, table[2]; st.b32 [a+-4], 1;");
  EXPECT_EQ(k[0].operands[1].value, 8);
  EXPECT_EQ(k[1].operands[1].kind, Kind::address);
  EXPECT_EQ(k[1].operands[1].value, 12);
  EXPECT_EQ(k[1].operands[1].items[0].value, 0);
  EXPECT_EQ(k[2].operands[1].kind, Kind::variable);
  EXPECT_EQ(k[2].operands[1].value, 8);
  EXPECT_EQ(k[3].operands[0].value, -4);
}

TEST(Parser, FoldsConstants) {
  const std::pair<std::string, int64_t> cases[] = {{"010 + 0x10 + 0b10", 26},
                                                   {"-8 >> 1", -4},
                                                   {"(.u64)-8 >> 62", 3},
                                                   {"-1 < 1U", 0},
                                                   {"WARP_SZ * 2", 64},
                                                   {"1 ? 2 : 3", 2},
                                                   {"1 + 2 * 3 << 1 | 1", 15},
                                                   {"-7 / 2", -3},
                                                   {"1.5 < 2.", 1},
                                                   {"0f3F800000", 0x3f800000},
                                                   {"1e0 + .5", 0x3ff8000000000000}};
  for (const auto& [text, value] : cases)
    EXPECT_EQ(Kernel("mov.b64 a, " + text + ";")[0].operands[1].value, value) << text;
}

TEST(Parser, KnowsWhatEachInstructionDoes) {
  const std::tuple<std::string, Effect, uint32_t> cases[] = {
      {"add.s32 %r0, %r1, 1", Effect::none, 1},
      {"add.cc.s32 %r0, %r1, 1", Effect::ordered, 1},
      {"mov.u32 %r0, %tid.x", Effect::none, 1},
      {"mov.u32 %r0, %clock", Effect::ordered, 1},
      {"ld.global .b32 %r0, [a]", Effect::load, 1},
      {"st.b32 [a], %r0", Effect::store, 0},
      {"st.bulk [a], a, 0", Effect::memory, 0},
      {"red.add.u32 [a], 1", Effect::atomic, 0},
      {"bar.sync %r0", Effect::collective, 0},
      {"bar.red.popc.u32 %r0, 0, p", Effect::collective, 1},
      {"nanosleep.u32 %r0", Effect::ordered, 0},
      {"cp.async.wait_all", Effect::ordered, 0},
      {"mbarrier.init.b64 [a], 1", Effect::memory, 0},
      {"mbarrier.arrive.b64 a, [a]", Effect::memory, 1},
      {"tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r0, 32", Effect::collective, 0},
      {"tcgen05.ld.red.sync.aligned.32x32b.x2.min.u32 {%r0, %r1}, %r2, [%r3]", Effect::memory, 2},
      {"call a, (%r0), proto", Effect::call, 0},
      {"call (%r0), a, (), proto", Effect::call, 1},
      {"frobnicate.x %r0", Effect::ordered, 1}};
  for (const auto& [text, effect, destinations] : cases) {
    const Kernel k(text + ";");
    EXPECT_EQ(effect_of(k[0]), effect) << text;
    EXPECT_EQ(destination_count(k[0]), destinations) << text;
  }
}

TEST(Parser, AFailureNamesItsLine) {
  EXPECT_THAT(parse(std::string(kHeader) + ".entry k {\nret\n}").error(), HasSubstr("line 5: expected `;`"));
  EXPECT_THAT(parse("").error(), HasSubstr("expected `.version`"));
}

TEST(Printer, GivesBackWhatWasWritten) {
  const std::string text =
      std::string(kHeader) + R"(.extern .func (.param .b32 r) f(.param .align 8 .b8 x[16], .reg .b32 y);
.extern .global .attribute(.managed) .u32 b[2];
.visible .global .attribute(.managed) .u32 b[2] = {1, -2};
.const .align 8 .u64 table[2][2] = {{generic(b)+4, f}, {0xFF00(b+1), 0}};
.global .samplerref s = {filter_mode = nearest};
.visible .entry k(.param .u64 .ptr .global .align 16 p)
.maxntid 256, 1, 1
{
	.reg .v2 .f32 %v<2>;
	.reg .pred q;
	.loc 1 2 3, function_name $L+1, inlined_at 1 4 5
T: .callprototype (.param .b32 _) _ ();
B: .branchtargets L, L;
L:
	.pragma "nounroll";
	@!q shfl.sync.up.b32 %v0.x|q, %v1.y, 1, 0f3F800000, -1;
	tex.1d.v4.f32.s32 {%v0.x, _, _, _}, [t, s, {%tid.x}];
	ld.global.f32 %v0.x, b[i+1];
	ld.global.f32 %v0.x, [b+4].unified;
	vmad.s32.s32.s32 a, -b.h0, c, d;
}
.file 1 "a.cu", 1, 2
.section .debug_str
{
$L: .b8 0
}
)";
  EXPECT_EQ(print(parse(text).value()), text);
}

}  // namespace
}  // namespace cuwhy::ptx
