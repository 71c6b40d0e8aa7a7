// Each check with a case that it fires on, and a twin that it lets pass.
#include "ptx/validate/check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace cuwhy::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string header = ".version 8.0\n.target sm_80\n.address_size 64\n";
constexpr uint32_t kBodyLine = 10;

std::string kernel(const std::string& body) {
  return header + R"(.global .b32 table[4]; .func (.param .b32 r) twice(.param .b32 x) { ret; }
.entry k(.param .u64 out, .param .u32 n) {
.reg .pred p; .reg .b32 %r<4>; .reg .b64 a, b; .reg .f32 f; .shared .align 4 .b8 tile[16];
ld.param.u64 a, [out]; ld.param.u32 %r1, [n];
mov.u32 %r0, %tid.x;
mov.f32 f, 0.0;
)" + body +
         "\nret;\n}\n";
}

report::Report checked(std::string_view text, std::string_view gpu = "", std::string_view driver = "") {
  report::Report report;
  check(text, "t.ptx", find_destination(gpu, driver).value(), report);
  return report;
}

std::vector<std::string> kinds(const report::Report& report) {
  std::vector<std::string> all;
  all.reserve(report.findings.size());
  for (const report::Finding& finding : report.findings) all.push_back(finding.kind);
  return all;
}

struct Case {
  std::string kind, wrong, right, says;
};

void expect_fires_and_twin_passes(const Case& c, const std::string& wrong, const std::string& right, uint32_t line) {
  SCOPED_TRACE(c.wrong);
  const report::Report report = checked(wrong);
  ASSERT_THAT(kinds(report), ElementsAre(c.kind)) << to_text(report);
  EXPECT_EQ(report.findings[0].place.line, line);
  EXPECT_THAT(to_text(report), HasSubstr(c.says));
  EXPECT_EQ(to_text(checked(right)), "");
}

TEST(Check, Statements) {
  const Case cases[] = {
      {"ptx-syntax", "mov.u32 %r2, 1", "mov.u32 %r2, 1;", "add `;`"},
      {"ptx-syntax", "ld.u32 %r2, [a-4];", "ld.u32 %r2, [a+-4];", "`+-4`"},
      {"ptx-syntax", ".reg .bf16 h; mov.b16 h, 1;", ".reg .b16 h; mov.b16 h, 1;", "declare it as `.b16`"},
      {"ptx-syntax", "mov.f32 f, 1.0f;", "mov.f32 f, 1.0;", "not a number"},
      {"invalid-constant", "mov.u32 %r2, 1/0;", "mov.u32 %r2, 1/1;", "divides by zero"},
      {"unknown-instruction", "mvo.u32 %r2, 1;", "mov.u32 %r2, 1;", "did you mean `mov`?"},
      {"invalid-modifier", "mul.u32 %r2, %r1, 2;", "mul.lo.u32 %r2, %r1, 2;", "needs .lo, .hi or .wide"},
      {"invalid-modifier", "ld.globl.u32 %r2, [a];", "ld.global.u32 %r2, [a];", "did you mean `.global`?"},
      {"invalid-modifier", "ld.relaxed.u32 %r2, [a];", "ld.relaxed.gpu.u32 %r2, [a];", "`.relaxed` needs .cta"},
      {"invalid-modifier", "cvt.sat.s64.s32 b, %r1;", "cvt.s64.s32 b, %r1;", "every .s32 fits .s64"},
      {"invalid-type", "and.u32 %r2, %r1, 1;", "and.b32 %r2, %r1, 1;", "did you mean `.b32`?"},
      {"operand-count", "add.u32 %r2, %r1;", "add.u32 %r2, %r1, 1;", "takes 3 operands, but has 2"},
      {"operand-count", "st.v4.u32 [a], {%r0, %r1};", "st.v2.u32 [a], {%r0, %r1};", "a vector of 4"},
      {"operand-width", "add.u64 a, a, %r1;", "add.u64 a, a, 1;", "widen it with `cvt.u64.u32`"},
      {"operand-width", "ld.global.u32 %r2, [%r1];", "ld.shared.u32 %r2, [%r1];", "expects .u64"},
      {"operand-type", "add.f32 f, f, 1;", "add.f32 f, f, 1.0;", "write `1.0`"},
      {"operand-type", "@%r1 mov.u32 %r2, 1;", "mov.u32 %r2, 1;", "guard must be a .pred"},
      {"operand-kind", "add.u32 %r2, %tid.x, 1;", "mov.u32 %r2, %tid.x;", "with `mov` first"},
      {"operand-kind", "ld.u32 %r2, a;", "ld.u32 %r2, [a];", "write `[a]`"},
      {"operand-value", "bar.sync 16;", "bar.sync 15;", "from 0 to 15"},
      {"state-space", "ld.shared.u32 %r2, [table];", "ld.global.u32 %r2, [table];", "is in .global"},
      {"state-space", "st.param.u32 [n], 1;", "st.u32 [a], 1;", "cannot be written"},
      {"undeclared-name", "mov.u32 %r4, 1;", "mov.u32 %r3, 1;", "declares only `%r0` to `%r3`"},
      {"undeclared-name", "mov.u32 r2, 1;", "mov.u32 %r2, 1;", "did you mean `%r2`?"},
      {"undeclared-name", "bra IN; { IN: }", "bra IN; IN:", "in this scope"},
      {"duplicate-name", "L: L:", "L: { L: }", "already defined"},
      {"duplicate-name", ".reg .b32 x2, x<3>;", ".reg .b32 x3, x<3>;", "already declared"},
      {"call-mismatch", "call (%r2), twice, (a);", "call (%r2), twice, (%r1);", "`x` is .b32, but `a` is .b64"},
      {"call-mismatch", "call (%r2), twice;", "call (%r2), twice, (1);", "has 1 parameter, but this call has 0"},
      {"needs-version", "st.mmio.relaxed.sys.u32 [a], 1;", "st.relaxed.sys.u32 [a], 1;", "needs `.version 8.2`"},
      {"needs-target", "elect.sync _|p, -1;", "vote.sync.all.pred p, 1, -1;", "needs `.target sm_90`"},
      {"removed-feature", "shfl.up.b32 %r2, %r1, 1, 0;", "shfl.sync.up.b32 %r2, %r1, 1, 0, -1;", "removed in PTX 6.4"},
      {"invalid-declaration", ".shared .b8 big[49153]; st.shared.b8 [big], 1;", ".shared .b8 big[49153];", "49,152"},
  };
  for (const Case& c : cases) expect_fires_and_twin_passes(c, kernel(c.wrong), kernel(c.right), kBodyLine);
}

TEST(Check, Warnings) {
  const std::string sixteen = "setp.lt.u32 p, %r0, 16; ", bounds = "setp.lt.u32 p, %r0, %r1; ";
  const Case cases[] = {
      {"unset-register", "st.u32 [a], %r2;", "mov.u32 %r2, 1; st.u32 [a], %r2;", "no instruction writes it"},
      {"unset-register", "L: add.u32 %r2, %r2, 1; setp.lt.u32 p, %r2, 9; @p bra L;",
       "L: setp.eq.u32 p, %r1, 0; @p bra S; st.u32 [a], %r2; S: mov.u32 %r2, 1; @p bra L;", "before any"},
      {"divergent-barrier", sixteen + "@p bar.sync 0;", sixteen + "@p bar.sync 1, 32;", "depends on the thread"},
      {"divergent-barrier", bounds + "@p bra S; bar.sync 0; S: st.u32 [a], 1;",
       bounds + "@p bra S; bar.sync 0; S:", "`p`"},
      {"divergent-barrier",
       sixteen + "@p bra S; bar.sync 0; S:", "setp.lt.u32 p, %r1, 16; @p bra S; bar.sync 0; S:", "`p`"},
      {"offset-out-of-bounds", "st.shared.u32 [tile+16], 1;", "st.shared.u32 [tile+12], 1;", "bytes 16 to 19"},
      {"offset-out-of-bounds", "mov.u64 b, table; add.u64 b, b, 8; st.global.u64 [b+8], 1;",
       "mov.u64 b, table; add.u64 b, b, 8; st.global.u64 [b], 1;", "which has 16 bytes"},
      {"offset-misaligned", "st.u32 [a+1], 1;", "st.u8 [a+1], 1;", "offsets count bytes"},
      {"wrong-state-space", "mov.u64 b, tile; st.u32 [b], 1;", "cvta.shared.u64 b, tile; st.u32 [b], 1;",
       "`cvta.shared`"},
      {"wrong-state-space", "cvta.to.global.u64 b, a; st.shared.u32 [b], 1;", "cvta.to.global.u64 b, a; st.u32 [b], 1;",
       "use `.global`"},
  };
  for (const Case& c : cases) {
    expect_fires_and_twin_passes(c, kernel(c.wrong), kernel(c.right), kBodyLine);
    EXPECT_EQ(checked(kernel(c.wrong)).exit_status(), 0);
  }
}

TEST(Check, ModuleScope) {
  const Case cases[] = {
      {"invalid-declaration", ".global .b32 x[];", ".extern .global .b32 x[];", "has no size"},
      {"invalid-declaration", ".global .align 3 .b8 x;", ".global .align 4 .b8 x;", "power of two"},
      {"invalid-declaration", ".const .b8 x[65537];", ".const .b8 x[65536];", "limit is 65,536"},
      {"invalid-declaration", ".func f(.param .b32 x); .func f() { ret; }", ".func f(); .func f() { ret; }",
       "other parameters"},
      {"invalid-initializer", ".global .b8 x[2] = {1, 2, 3};", ".global .b8 x[] = {1, 2, 3};", "has 3 elements"},
      {"invalid-initializer", ".shared .b8 x = 1;", ".const .b8 x = 1;", "cannot have an initialiser"},
      {"invalid-directive", ".entry k .maxntid 0 { ret; }", ".entry k .maxntid 1 { ret; }", "above 0"},
      {"undefined-function", ".func f;", ".extern .func f;", "never defined"},
      {"missing-return", ".entry k { bra E; ret; E: }", ".entry k { bra E; E: ret; }", "without `ret`"},
      {"non-ascii", "// caf\xc3\xa9", "// cafe", "must be ASCII"},
      {"nul-in-text", std::string("\0// x", 5), std::string("// x\n\0", 6), "end of the text"},
  };
  for (const Case& c : cases) expect_fires_and_twin_passes(c, header + c.wrong, header + c.right, 4);
}

TEST(Check, Header) {
  const Case cases[] = {
      {"unknown-version", ".version 9.9 .target sm_80", ".version 9.0 .target sm_80", "PTX 9.9"},
      {"unknown-target", ".version 8.0 .target sm80", ".version 8.0 .target sm_80", "did you mean `sm_80`?"},
      {"needs-version", ".version 7.0 .target sm_90", ".version 7.8 .target sm_90", "needs `.version 7.8`"},
      {"address-size", ".version 8.0 .target sm_80 .address_size 32", ".version 8.0 .target sm_80", "32-bit"},
      {"byte-order-mark", "\xef\xbb\xbf" + header, "\r\n" + header, "invalid image"},
      {"ptx-syntax", "", header, "expected `.version`"},
      {"not-ptx", std::string(100, '\1'), header, "binary data"},
  };
  for (const Case& c : cases) expect_fires_and_twin_passes(c, c.wrong, c.right, 1);
}

TEST(Check, TakesTheOdditiesThatPtxasTakes) {
  for (const char* body : {".reg .b32 ;", ".f32;", "add.sat.sat.s32 %r2, %r1, %r1+1;", "sqrt.approx.pred.f32 f, f;",
                           "%r3: mov.u32 %r3, 1;", "st.v2.b32 [a], {%r0.b32, %r1};", "ld.global .u32 %r2, table[1];",
                           "prefetch.global.L2 [a];"}) {
    EXPECT_EQ(to_text(checked(kernel(body))), "") << body;
  }
  EXPECT_EQ(to_text(checked(header + ".extern .func f() .entry k { ret; } .extern .func g() .f32; .b8;")), "");
}

TEST(Check, AMissingBraceIsBlamedOnWhatFollowsTheBody) {
  const report::Report report = checked(header + ".entry a {\n {\n ret;\n}\n\n.entry b { ret; }\n");
  ASSERT_THAT(kinds(report), ElementsAre("ptx-syntax"));
  EXPECT_EQ(report.findings[0].place.line, 9);
  EXPECT_THAT(report.findings[0].help, HasSubstr("line 5"));
}

TEST(Check, UnitsOfDebugInformationMustFillTheirSection) {
  const auto module = [](const std::string& target, const std::string& data) {
    return ".version 8.0 .target " + target + "\n.section .debug_abbrev { .b8 1, 17, 0, 0, 0, 0 }\n" +
           ".section .debug_info {\n.b32 8\n.b16 2\n.b32 .debug_abbrev\n" + data + "\n}\n";
  };
  for (const char* wrong : {".b8 8", ".b8 8, 1, 0"}) {
    expect_fires_and_twin_passes({"invalid-directive", wrong, "", "lengths of its units add up to 12"},
                                 module("sm_80, debug", wrong), module("sm_80, debug", ".b8 8, 1"), 4);
    EXPECT_THAT(kinds(checked(module("sm_80", wrong))), IsEmpty());
  }
}

TEST(Check, Utf16IsReportedAndStillChecked) {
  std::string wide = "\xff\xfe";
  for (const char c : kernel("mov.u32 %r9, 1;")) wide += {c, '\0'};
  EXPECT_THAT(kinds(checked(wide)), ElementsAre("text-encoding", "undeclared-name"));
}

TEST(Check, GpuAndDriver) {
  EXPECT_THAT(kinds(checked(header, "h100", "550")), IsEmpty());
  EXPECT_THAT(kinds(checked(header, "xavier")), ElementsAre("target-too-new"));
  EXPECT_THAT(kinds(checked(".version 8.0 .target sm_90a", "sm_100")), ElementsAre("target-too-new"));
  EXPECT_THAT(kinds(checked(header, "", "470")), ElementsAre("version-too-new"));
  EXPECT_THAT(kinds(checked(header, "sm_120", "550")), ElementsAre("driver-too-old"));
  EXPECT_THAT(kinds(checked(header, "", "999.1")), ElementsAre("unknown-driver"));
  const std::string old = ".version 1.4\r\n.target sm_10\r\n";
  EXPECT_THAT(kinds(checked("\r\n" + old, "", "257.21")), ElementsAre("blank-first-line", "unknown-driver"));
  EXPECT_THAT(kinds(checked(old, "", "257.21")), ElementsAre("unknown-driver"));
  EXPECT_THAT(kinds(checked("\r\n" + old, "", "580")), IsEmpty());
  EXPECT_FALSE(find_destination("", "newest"));
}

TEST(Check, FindsEveryFaultWithoutEchoes) {
  const report::Report report = checked(kernel(
      ".reg .b33 %q<9>;\nadd.u32 %q1, %q2, %q3;\nld.u32 %r2, [a;\nif (p) { ret; }\nNEXT\nadd.u64 a, a, f;\nbra NEXT;"));
  std::vector<uint32_t> lines;
  lines.reserve(report.findings.size());
  for (const report::Finding& finding : report.findings) lines.push_back(finding.place.line - kBodyLine);
  EXPECT_THAT(lines, ElementsAre(0, 2, 3, 4, 5)) << to_text(report);
}

TEST(Check, ShowsTheColumnAndTheOriginalSource) {
  EXPECT_EQ(to_text(checked(kernel(".loc 1 42 7\n\tadd.u64 a, a, %r1;") + ".file 1 \"blur.py\"")),
            "error[operand-width]: `add.u64` expects .u64 here, but `%r1` is .b32\n"
            "  --> t.ptx:11:16\n"
            "11 | \tadd.u64 a, a, %r1;\n"
            "   | \t              ^^^\n"
            "   = generated from blur.py:42\n"
            "help: widen it with `cvt.u64.u32`\n\n");
}

TEST(Check, RefusesAbsurdNesting) {
  for (const std::string& text :
       {kernel(std::string(100'000, '{')), kernel("mov.u32 %r2, " + std::string(100'000, '(')),
        header + ".global .b8 x[1] = " + std::string(100'000, '{')}) {
    const report::Report report = checked(text);
    EXPECT_EQ(report.exit_status(), 2);
    EXPECT_THAT(to_text(report), HasSubstr("nested more than"));
  }
}

TEST(Check, EveryTruncationOfAKernelIsAnError) {
  const std::string whole = kernel("{ .reg .v2 .b32 v; ld.v2.b32 v, [a+8]; L: @!p bra L; }");
  for (size_t length = whole.find(".entry") + 1; length < whole.rfind('}'); ++length) {
    EXPECT_EQ(checked(whole.substr(0, length)).exit_status(), 1) << length;
  }
}

}  // namespace
}  // namespace cuwhy::ptx
