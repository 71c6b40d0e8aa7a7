// Writes the tests of barriers and warp-wide instructions. See plan/meetings.h.
#pragma once

#include "gpu/bounds_writer.h"
#include "plan/meetings.h"

namespace cuwhy::gpu {

class MeetingWriter {
 public:
  MeetingWriter(Writer& out, BoundsWriter& bounds, const plan::Meetings& meetings, const ptx::Function& function)
      : out_(out), bounds_(bounds), meetings_(meetings), function_(function) {}

  // Writes what must precede a statement, and gives the instruction to write for it: null if none is left. It lasts
  // until the next call.
  const ptx::Instruction* prepare(plan::StatementIndex at);

 private:
  Value call(std::string_view routine, const plan::Meeting& meeting, const std::vector<Value>& words);
  void require_own_lane(const plan::Meeting& meeting);
  void call_roll(const plan::Meeting& meeting, uint32_t answer);
  Value holds_anywhere(const Value& predicate);
  void compare_codes(const plan::Meeting& meeting);
  void reduce_anew(const ptx::Instruction& barrier);
  const ptx::Instruction* with_mended_mask(const ptx::Instruction& instruction);

  Writer& out_;
  BoundsWriter& bounds_;
  const plan::Meetings& meetings_;
  const ptx::Function& function_;
  Value mask_;
  std::vector<ptx::Operand> operands_;
  ptx::Instruction changed_;
};

}  // namespace cuwhy::gpu
