// The findings of `cuwhy check`. In the examples %r is .b32, %rd is .b64, %f is .f32 and %p is .pred.
#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr Kind kRows[] = {
    {"ptx-syntax", "the text does not follow PTX's grammar", "if (%p1) ret;",
     "Write it as PTX does, here with a guard: `@%p1 ret;`. Every statement ends in a semicolon."},
    {"invalid-constant", "a number is malformed or out of range", "mov.f32 %f1, 1e999;",
     "Integers have 64 bits. An exact float is 0f and 8 hexadecimal digits, or 0d and 16."},
    {"unknown-instruction", "PTX has no instruction of this name", "load.global.u32 %r1, [%rd1];",
     "Use PTX's own name, here `ld`."},
    {"invalid-modifier", "an instruction has a modifier that it does not take, or lacks one that it needs",
     "cvt.f32.s32 %f1, %r1;", "A conversion that can lose precision must say how it rounds: `cvt.rn.f32.s32`."},
    {"invalid-type", "an instruction does not work on this type", "and.f32 %f1, %f1, %f2;",
     "Use one of its types. Logic works on bits, `and.b32`, which takes .f32 registers too."},
    {"operand-count", "an instruction has too many or too few operands", "add.s32 %r1, %r2;",
     "Give the destination and then every source: `add.s32 %r1, %r1, %r2;`."},
    {"operand-kind", "an operand is not the kind of thing that its place takes", "ld.global.u32 %r1, %rd1;",
     "An address stands in brackets, `[%rd1]`, and a destination is a register."},
    {"operand-type", "a register's type does not suit the instruction", "add.s32 %r1, %r2, %f1;",
     "Convert the value with cvt, or move its bits with mov.b32."},
    {"operand-width", "a register is wider or narrower than the instruction takes", "add.s64 %rd1, %rd1, %r1;",
     "Widen it first, `cvt.s64.s32 %rd2, %r1;`, or use mul.wide or mad.wide."},
    {"operand-value", "a constant operand is outside the values that its place allows", "bar.sync 16;",
     "Keep to the range in the message; barriers are numbered 0 to 15."},
    {"state-space", "a variable is used as if it were in another state space, or one that cannot be written",
     ".shared .u32 tile[32];\n"
     "ld.global.u32 %r1, [tile];",
     "Name the variable's own space, `ld.shared`, or make a generic address with cvta."},
    {"undeclared-name", "a register, variable, label or function is not declared",
     ".reg .b32 %t<2>;\n"
     "mov.u32 %t2, 0;",
     "Declare it before its use. `%t<2>` gives %t0 and %t1 only."},
    {"duplicate-name", "one name is declared twice in a scope",
     ".reg .b32 sum;\n"
     ".reg .f32 sum;",
     "Rename one, or put it in a block of its own in braces, as inlined code must."},
    {"undefined-function", "a function is declared, and has no body", ".func helper();",
     "Give it one, or declare it `.extern` and link the unit that has it."},
    {"call-mismatch", "a call's arguments or results differ from the function's in number or size",
     ".func helper(.reg .b32 x) { ret; }\n"
     ".entry main() { call helper, (); ret; }",
     "Pass exactly what the function declares."},
    {"invalid-declaration", "a variable, register or parameter cannot be declared like this",
     ".shared .align 3 .b8 buffer[16];", "Follow the message; an alignment is a power of two."},
    {"invalid-initializer", "a variable cannot have this first value", ".shared .u32 count = 0;",
     "Only .global and .const variables have one. Store to the others in code."},
    {"invalid-directive", "a directive is out of place, or contradicts another",
     ".entry main() .maxntid 64 .reqntid 64 { ret; }", "Keep only the one that is meant."},
    {"unknown-version", "no driver has this version of PTX", ".version 4.9",
     "Give one that exists. The oldest that has all you use loads on the most drivers."},
    {"unknown-target", "there is no such target", ".target sm_99", "Name a capability that exists, such as sm_80."},
    {"needs-version", "a feature or a target is newer than the file's `.version`",
     ".version 7.0\n"
     ".target sm_90",
     "Raise `.version` to what the message names, here 7.8."},
    {"needs-target", "an instruction needs a newer GPU than the file's `.target`",
     ".target sm_75\n"
     ".entry main() { .reg .f32 x; max.NaN.f32 x, 0.0, 1.0; ret; }",
     "Raise `.target`, here to sm_80, or do without the instruction."},
    {"removed-feature", "this version of PTX no longer has the feature", "shfl.down.b32 %r1, %r2, 1, 31;",
     "Use its successor: `shfl.sync.down.b32 %r1, %r2, 1, 31, 0xffffffff;`."},
    {"byte-order-mark", "the file starts with a byte-order mark, so the driver calls it an invalid image",
     "a file saved as \"UTF-8 with BOM\", or written with .NET's Encoding.UTF8", "Write it as plain ASCII."},
    {"text-encoding", "the file is UTF-16, so the driver calls it an invalid image",
     "a file made by `>` in Windows PowerShell, or a wide string", "Write it as plain ASCII."},
    {"non-ascii", "a character is not ASCII, which the driver refuses even in a comment", "// takes 5 µs",
     "Replace or remove the character."},
    {"nul-in-text", "a NUL byte stands inside the text, and the driver stops reading there",
     "two C strings written to one file with their terminators",
     "Remove it. Only the end of the text in memory has one."},
    {"not-ptx", "the file is neither PTX nor a binary that holds any", "cuwhy check photo.jpg",
     "Give a .ptx file, or a binary built with PTX, as `-arch=sm_80` makes it."},
    {"address-size", "the file asks for addresses of a size that drivers do not load", ".address_size 32",
     "Write `.address_size 64`, and keep addresses in 64-bit registers."},
    {"blank-first-line", "the file starts with a blank line that ends in CRLF, which a driver of 2010 refused",
     "a generator on Windows that begins with a line break", "Start the file with `.version`."},
    {"target-too-new", "the file's `.target` cannot be compiled for this GPU",
     ".target sm_90  // checked with --gpu a100",
     "Lower it to the GPU's capability or below. A target that ends in `a` is for that one GPU, and one in `f` for its "
     "family."},
    {"version-too-new", "the file's `.version` is newer than the driver knows",
     ".version 9.0  // checked with --driver 550", "Lower it, build with the driver's toolkit, or update the driver."},
    {"unknown-driver", "cuwhy does not know this driver, so it cannot say whether the file would load",
     "cuwhy check kernel.ptx --driver 257.21",
     "The other findings still hold. Drivers from 384 (CUDA 9.0) on are known."},
    {"unset-register", "a register is read before any instruction can have written it (a warning)",
     ".reg .f32 sum;\n"
     "add.f32 sum, sum, %f1;",
     "Give it a first value: `mov.f32 sum, 0f00000000;`."},
    {"missing-return", "a path runs off the end of a function (a warning)", ".func helper() { membar.gl; }",
     "End every path with `ret;`."},
    {"divergent-barrier", "some of a block's threads can skip a barrier that waits for all of them (a warning)",
     "mov.u32 %r1, %tid.x;\n"
     "setp.lt.u32 %p1, %r1, 16;\n"
     "@%p1 bar.sync 0;",
     "Let every thread reach the barrier, or give it the number of threads that do."},
    {"offset-out-of-bounds", "a constant offset leads outside its variable (a warning)",
     ".shared .u32 tile[32];\n"
     "ld.shared.u32 %r1, [tile+128];",
     "Offsets count bytes from 0: the last element here is at 124."},
    {"offset-misaligned", "a constant offset is not a multiple of the access's size (a warning)",
     ".shared .u32 tile[32];\n"
     "ld.shared.u32 %r1, [tile+1];",
     "Offsets count bytes, not elements: the second element is at 4."},
    {"wrong-state-space", "a register holds an address of one state space, and is used in another (a warning)",
     ".shared .u32 tile[32];\n"
     "mov.u64 %rd1, tile;\n"
     "ld.global.u32 %r1, [%rd1];",
     "Use the variable's own space, or convert the address with cvta and leave the space out."},
};

}  // namespace

std::span<const Kind> kinds_of_ptx() { return kRows; }

}  // namespace cuwhy::explain
