// The plan for races and unset values: the accesses that update a shadow, the instructions that order threads, and the
// registers that carry a taint.
//
// A load of unwritten bytes is no fault by itself: compilers and libraries load what they then throw away. It taints
// its result, and the finding comes when the taint is stored in global memory, decides a branch or makes an address.
#pragma once

#include <set>

#include "plan/dependence.h"
#include "plan/origins.h"
#include "plan/usage.h"

namespace cuwhy::plan {

struct Plan;

struct TrackedAccess : Access {
  enum class Target : uint8_t { pointer, variable, anywhere, shared, frame };
  using Manner = facts::Counterpart::Manner;

  Target target = Target::anywhere;
  uint32_t pointer = 0;            // which of the kernel's bounded parameters
  const Origin* origin = nullptr;  // of a shared or local variable, where only one can reach it
  Manner manner = Manner::plain;
  uint32_t site = 0;
  bool is_foreign = false;
  bool needs_old_value = false;  // an atomic other than an exchange
};

struct Ordering {
  enum class Release : uint8_t { none, block, device };
  Release release = Release::none;  // before the instruction
  bool acquires = false;            // after it, as are these two
  bool joins_block = false, joins_warp = false;
  bool observes = false;  // it acquires, and not by a mere volatile load of data in shared memory
};

struct FunctionTracking {
  std::map<StatementIndex, std::vector<TrackedAccess>> accesses;
  std::map<StatementIndex, Ordering> orderings;
  std::vector<bool> may_be_tainted;      // by register
  std::vector<Register> maybe_unset;     // in ascending order
  std::set<StatementIndex> lenient;      // CUB works on the unset ends of its tiles, and discards what comes of them
  const ptx::Variable* frame = nullptr;  // if its bytes are followed
};

struct Tracking {
  std::map<const ptx::Function*, FunctionTracking> functions;
  Usage usage;
};

// For a plan of one kernel.
Tracking plan_tracking(Plan& plan);

// Whether a taint on an operand passes to the result.
bool carries_taint(const ptx::Instruction& instruction);

}  // namespace cuwhy::plan
