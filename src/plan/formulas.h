// Index formulas: where each of a kernel's accesses goes and when it runs, in terms of the launch.
//
// They are derived once from the PTX, as a graph of the integer operations that lead to addresses and branches. With a
// launch's arguments and shape most of that graph folds to constants, and what is left is linear: see footprint.h.
#pragma once

#include "facts/facts.h"
#include "plan/code.h"

namespace cuwhy::plan {

struct Formulas {
  using NodeIndex = uint32_t;
  static constexpr NodeIndex unknown = 0;

  // Integers are known modulo 2^bits. Conditions have 1 bit.
  enum class Op : uint8_t {
    unknown,
    constant,  // `value`
    argument,  // `arguments[value]`
    base,      // the address of `bases[value]`
    special,   // %tid, %ctaid, %ntid and %nctaid, x to z, counted by `value`
    trip,      // of `loops[value]`, from 0
    within,    // every trip of `loops[value]` before this one went on
    // With the operand `a`:
    extend,  // its low `value` bits
    after,   // as it was on the last trip of `loops[value]`
    negation,
    // With `a` and `b`:
    add,
    subtract,
    multiply,
    multiply_high,
    divide,
    remainder,
    shift_left,
    shift_right,
    minimum,
    maximum,
    bit_and,
    bit_or,
    bit_xor,
    less,  // written at `lines[value]`, as is `equal`
    equal,
    both,
    any,
    when,    // `b`, on the path where `a` holds
    either,  // whichever of two paths was taken
  };
  struct Node {
    Op op = Op::unknown;
    uint8_t bits = 0;
    bool is_signed = false;
    NodeIndex a = unknown, b = unknown;
    int64_t value = 0;
    auto operator<=>(const Node&) const = default;
  };

  struct Argument {
    uint32_t parameter = 0, offset = 0, size = 0;
    auto operator<=>(const Argument&) const = default;
  };

  struct Base {
    enum class Kind : uint8_t { argument, global_variable, shared_variable, dynamic_shared };
    Kind kind = Kind::argument;
    uint32_t parameter = 0, offset = 0;  // of an argument
    std::string variable;                // its symbol
    auto operator<=>(const Base&) const = default;
  };

  // Outer and earlier loops come first.
  struct Loop {
    int32_t parent = -1;
    NodeIndex entered = unknown, repeats = unknown;
  };

  struct Access {
    StatementIndex statement = 0;            // cp.async has two accesses
    ptx::Space space = ptx::Space::generic;  // global, shared, or generic where the base does not tell
    facts::Direction direction = facts::Direction::read;
    uint32_t width = 0;
    bool is_atomic = false;  // atom, red, or a volatile or scoped load or store
    uint32_t line = 0;       // into `lines`
    int32_t base = -1;       // into `bases`; without one, the access may touch anything in its space
    int32_t loop = -1;       // the innermost around it
    NodeIndex address = unknown, runs = unknown;
  };

  std::vector<Access> accesses;  // of global and shared memory, by statement
  // The kernel also reaches such memory in ways that are not listed: in functions that it calls, or with bulk copies.
  // Textures, surfaces and printf do not count.
  bool omits_accesses = false;
  bool is_empty = false;  // it has no effect at all

  std::vector<Base> bases;
  std::vector<Argument> arguments;       // all that the formulas read, apart from the bases
  std::vector<facts::SourceLine> lines;  // the user's own, where there is a choice
  std::vector<Loop> loops;
  std::vector<Node> nodes;
};

Formulas derive_formulas(const ptx::Module& module, const ptx::Function& kernel);

std::string to_text(const Formulas& formulas);
Formulas formulas_from_text(std::string_view text);

}  // namespace cuwhy::plan
