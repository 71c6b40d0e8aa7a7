// Where the tests go.
//
// A test and a branch at each access would keep the compiler from issuing loads together. So straight-line code is cut
// into phases instead: each works out its addresses, tests them all, branches once, and then runs its accesses as they
// were written. An address that depends on a load waits for the next phase. A failed test is no finding: it leads into
// a copy of the code that judges each access alone.
#pragma once

#include "plan/origins.h"

namespace cuwhy::plan {

struct CheckedAccess : Access {
  StatementIndex statement = 0;
  Source source;
  uint32_t site = 0;
  bool in_bounds = false;   // proved
  bool aligned = false;     // proved
  bool doubtful = false;    // see Origins::is_doubtful
  bool is_foreign = false;  // see Site::is_foreign
  bool whole_word = false;  // rounded down to a word, as for an atomic on a byte: it may overhang its array
};

// One test for all the accesses that differ from `lead` only in their constant offset.
struct Test {
  uint32_t lead = 0;           // index of an access
  int64_t begin = 0, end = 0;  // the bytes touched, from the base
  uint32_t alignment = 1;      // which base + aligned_offset must have
  int64_t aligned_offset = 0;
};

struct Step {
  StatementIndex statement = 0;
  bool is_lookup = false;  // not the statement itself, but finding the bounds of what it wrote
};

struct Phase {
  std::vector<Step> head;
  std::vector<Test> tests;
  std::vector<Step> body;
};

// A run of statements that may be reordered and copied.
struct Span {
  StatementIndex begin = 0, end = 0;
};

// Whether a statement may be part of a span. A label may be too, if nothing jumps to it.
bool is_movable(const ptx::Function& function, const ptx::Statement& statement);

// Whether an instruction gives the same result wherever it is evaluated.
bool is_pure(const ptx::Instruction& instruction);

// The indices of the accesses in a span; `accesses` is ordered by statement.
std::pair<uint32_t, uint32_t> accesses_in(std::span<const CheckedAccess> accesses, Span span);

// Gathers accesses into tests.
class Grouping {
 public:
  Grouping(const ptx::Function& function, std::span<const CheckedAccess> accesses)
      : function_(function), accesses_(accesses) {}

  // Adds an access to one of `tests`, or as a new one. Statements come in order, each followed by `pass`.
  void add(uint32_t access, std::vector<Test>& tests);
  void pass(const ptx::Instruction& instruction);

 private:
  // What must be equal for two accesses to share a test.
  using Key = std::tuple<const void*, int64_t, int64_t, ptx::Space, Source>;
  int64_t version_of(const ptx::Operand* operand);

  const ptx::Function& function_;
  std::span<const CheckedAccess> accesses_;
  std::map<Register, uint32_t> writes_;
  std::map<uint32_t, Key> keys_;
};

// The accesses in `tested_elsewhere` keep their place in the order, but get no test.
std::vector<Phase> schedule(const ptx::Function& function, const Origins& origins,
                            std::span<const CheckedAccess> accesses, Span span,
                            std::span<const uint32_t> tested_elsewhere);

}  // namespace cuwhy::plan
