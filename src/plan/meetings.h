// Which barriers and warp-wide instructions need a test. One that all threads are bound to reach together needs none.
//
// Barriers: in a kernel that has one under a branch on the thread, each barrier becomes a few reductions over the bits
// of its code, and a thread that hears of a bit that it lacks has met threads from another place.
// Warp-wide instructions: where lanes of the mask are absent, all first say which instruction they are at.
#pragma once

#include "plan/dependence.h"
#include "plan/sites.h"

namespace cuwhy::plan {

struct Plan;

struct Meeting {
  const ptx::Operand* mask = nullptr;  // null for a barrier
  uint32_t site = 0;
  uint32_t code = 0;          // of a barrier: 0 unless it is suspect
  bool is_suspect = false;    // some threads may pass it by
  bool is_full = false;       // the mask is known to name all lanes
  bool is_foreign = false;    // see Site::is_foreign
  bool follows_same = false;  // the meeting before, in straight-line code, has the same mask
};

struct Meetings {
  std::map<std::pair<const ptx::Function*, StatementIndex>, Meeting> all;
  std::vector<Suspect> suspects;
  uint32_t barrier_bits = 0;  // 0 if barriers are not compared
  bool has_roll_call = false;
  bool counts_votes = false;  // a barrier is a `red.popc`
  std::string obstacle;       // why the suspects have no test
};

Meetings find_meetings(Plan& plan, uint32_t target_sm);

// The member mask of `shfl.sync`, `bar.warp.sync` and the like; null for any other instruction.
const ptx::Operand* member_mask(const ptx::Instruction& instruction);

// A barrier of the block, as opposed to a warp's or a cluster's.
struct Barrier {
  const ptx::Operand* number = nullptr;
  bool is_for_all = false;  // it has no count of threads
  bool is_aligned = false;  // all threads must come to this very one
};
std::optional<Barrier> barrier_of(const ptx::Instruction& instruction);

}  // namespace cuwhy::plan
