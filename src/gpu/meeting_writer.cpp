#include "gpu/meeting_writer.h"

#include "gpu/watch.h"

namespace cuwhy::gpu {

using plan::Meeting;
using ptx::Instruction;
using ptx::Type;

Value MeetingWriter::call(std::string_view routine, const Meeting& meeting, const std::vector<Value>& words) {
  const LaunchValues launch = bounds_.launch();
  std::vector<Writer::Argument> arguments = {{Type::b32, fmt::to_string(meeting.site)},
                                             {Type::b32, meeting.is_foreign ? launch.caller : "0"},
                                             {Type::b32, launch.serial}};
  for (const Value& word : words) arguments.emplace_back(Type::b32, word);
  return out_.call(routine, arguments, 0)[0];
}

void MeetingWriter::require_own_lane(const Meeting& meeting) {
  const Value own = out_.compute(Type::b32, "and.b32", mask_, out_.compute(Type::b32, "mov.u32", "%lanemask_eq"));
  out_.only_if(out_.compute(Type::pred, "setp.eq.u32", own, 0),
               [&] { out_.line("mov.b32 {}, {};", mask_, call("cuwhy_not_in_mask", meeting, {mask_})); });
}

void MeetingWriter::call_roll(const Meeting& meeting, uint32_t answer) {
  const Value active = out_.new_register(Type::b32);
  out_.line("activemask.b32 {};", active);
  out_.only_if(out_.compute(Type::pred, "setp.ne.u32", out_.compute(Type::b32, "and.b32", active, mask_), mask_), [&] {
    out_.line("mov.b32 {}, {};", mask_, call("cuwhy_call_roll", meeting, {mask_, fmt::to_string(answer)}));
  });
}

// A GPU faults where threads bring different reductions to one barrier, so a kernel keeps to one kind.
Value MeetingWriter::holds_anywhere(const Value& predicate) {
  if (!meetings_.counts_votes) return out_.compute(Type::pred, "barrier.red.or.pred", 0, predicate);
  return out_.compute(Type::pred, "setp.ne.u32", out_.compute(Type::b32, "barrier.red.popc.u32", 0, predicate), 0);
}

void MeetingWriter::compare_codes(const Meeting& meeting) {
  Value heard = fmt::to_string(meeting.code);
  for (uint32_t bit = 1; bit < 1U << meetings_.barrier_bits; bit <<= 1) {
    const Value any = holds_anywhere(out_.compute(Type::pred, "setp.ne.u32", meeting.code & bit, 0));
    heard = out_.compute(Type::b32, "or.b32", heard, out_.compute(Type::b32, "selp.b32", bit, 0, any));
  }
  out_.only_if(out_.compute(Type::pred, "setp.ne.u32", heard, meeting.code),
               [&] { call("cuwhy_barriers_differ", meeting, {heard}); });
}

const Instruction* MeetingWriter::with_mended_mask(const Instruction& instruction) {
  operands_.assign(instruction.operands.begin(), instruction.operands.end());
  operands_.back() = {.kind = ptx::Operand::Kind::unresolved, .name = mask_};
  changed_ = {instruction.form, instruction.guard, operands_};
  return &changed_;
}

void MeetingWriter::reduce_anew(const Instruction& barrier) {
  const ptx::Form& form = *barrier.form;
  const Value result = out_.value(barrier.operands[0]), vote = out_.holds(barrier.operands[2], !form.has(".and"));
  if (form.has(".popc")) {
    out_.line("barrier.red.popc.u32 {}, 0, {};", result, vote);
  } else {
    out_.line("{}.pred {}, {};", form.has(".and") ? "not" : "mov", result, holds_anywhere(vote));
  }
}

const Instruction* MeetingWriter::prepare(plan::StatementIndex at) {
  const Instruction& instruction = *plan::instruction_in(function_.body[at]);
  const auto found = meetings_.all.find({&function_, at});
  if (found == meetings_.all.end()) return &instruction;
  const Meeting& meeting = found->second;
  const bool compares = !meeting.mask && meetings_.barrier_bits != 0;
  const bool tests_lane = meeting.mask && !meeting.is_full;
  if (!compares && !tests_lane && !meetings_.has_roll_call) return &instruction;
  if (meeting.follows_same) return with_mended_mask(instruction);

  mask_ = out_.compute(Type::b32, "mov.b32", meeting.mask ? out_.value(*meeting.mask) : "-1");
  out_.only_if(out_.guard_of(instruction), [&] {
    if (tests_lane) require_own_lane(meeting);
    // Lanes may meet at different instructions, as long as those are of one kind.
    const uint32_t kind = static_cast<uint32_t>(instruction.form->opcode) | (meeting.is_suspect ? roll_is_suspect : 0);
    if (meetings_.has_roll_call) call_roll(meeting, meeting.mask ? kind : 0);
    if (compares) compare_codes(meeting);
    if (compares && instruction.form->has(".red")) reduce_anew(instruction);
  });
  if (meeting.mask) return with_mended_mask(instruction);
  return compares ? nullptr : &instruction;
}

}  // namespace cuwhy::gpu
