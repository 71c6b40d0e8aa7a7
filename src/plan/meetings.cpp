#include "plan/meetings.h"

#include <algorithm>
#include <bit>

#include "plan/plan.h"

namespace cuwhy::plan {
namespace {

using ptx::Effect;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;

// Each further bit costs each barrier another. Suspects beyond this share their codes.
constexpr uint32_t most_codes = 7;

// Another warp may be meant to answer a barrier with a count, or one whose number is not known, in its own way.
bool forbids_comparing(const Instruction& instruction) {
  const std::optional<Barrier> barrier = barrier_of(instruction);
  return barrier && (!is_integer(*barrier->number) || (barrier->number->value == 0 && !barrier->is_for_all));
}

bool is_compared_barrier(const Instruction& instruction) {
  const std::optional<Barrier> barrier = barrier_of(instruction);
  return barrier && barrier->is_for_all && is_integer(*barrier->number) && barrier->number->value == 0;
}

bool is_meeting(StatementIndex /*at*/, const Instruction& instruction) {
  return is_compared_barrier(instruction) || member_mask(instruction) || effect_of(instruction) == Effect::call;
}

bool differs_by_thread(const ptx::Function& function, const Instruction& instruction) {
  const Space space = instruction.form->space();
  switch (effect_of(instruction)) {
    case Effect::none: return reads_thread_register(instruction);
    case Effect::load:
      return space == Space::local || space == Space::generic || instruction.form->has(".volatile") ||
             (space == Space::param && !parameter_loaded(function, instruction));
    default: return !barrier_of(instruction);
  }
}

class MeetingFinder {
 public:
  explicit MeetingFinder(Plan& plan) : plan_(plan) {}

  void add(const FunctionPlan& plan) {
    const ptx::Function& function = plan.function;
    std::vector<StatementIndex> places;
    for_each_instruction(function, [&](StatementIndex at, const Instruction& instruction) {
      may_compare_ &= !forbids_comparing(instruction);
      // These warps live in a register budget of their own, which has no room for a call.
      is_possible_ &= instruction.form->opcode != Opcode::setmaxnreg && instruction.form->opcode != Opcode::wgmma;
      if (is_compared_barrier(instruction) || member_mask(instruction)) places.push_back(at);
    });
    if (places.empty()) return;
    const Dependences dependences(function);
    const Dependences::Influence varying = dependences.influence(
        [&](StatementIndex, const Instruction& instruction) { return differs_by_thread(function, instruction); },
        is_meeting);
    const std::vector<const Instruction*> definitions = sole_definitions(function);
    const Meeting* before = nullptr;
    for (size_t index = 0; index < places.size(); index++) {
      const StatementIndex at = places[index];
      const Instruction& instruction = dependences.instruction(at);
      const Site site = {.lines = plan.lines.lines_of(at), .function = std::string(function.name)};
      Meeting meeting = {.mask = member_mask(instruction),
                         .site = plan_.sites.intern(site),
                         .is_suspect = !function.is_kernel || varying.statements[at],
                         .is_foreign = site.is_foreign()};
      if (meeting.mask) {
        const Operand& mask = copied_operand(definitions, *meeting.mask);
        meeting.is_full = is_integer(mask) && static_cast<uint32_t>(mask.value) == ~0U;
        meeting.follows_same = before && before->is_full && meeting.is_full && !instruction.guard &&
                               !dependences.instruction(places[index - 1]).guard &&
                               dependences.block_of(places[index - 1]) == dependences.block_of(at);
        found_.has_roll_call |= meeting.is_suspect;
      } else if (meeting.is_suspect && barrier_of(instruction)->is_aligned) {
        meeting.code = code_of(site, meeting.site);
      }
      if (meeting.is_suspect) found_.suspects.push_back({meeting.site, meeting.code, branch_of(plan, varying, at)});
      found_.counts_votes |= instruction.form->has(".popc");
      barriers_ += meeting.mask ? 0 : 1;
      before = &(found_.all[{&function, at}] = meeting);
    }
  }

  Meetings finish(uint32_t target_sm) {
    // Only from sm_70 on can the threads of a warp wait for each other in different places.
    if (!is_possible_ || target_sm < 70) {
      const char* reason = is_possible_ ? "its PTX is for a GPU older than sm_70" : "it uses warpgroup instructions";
      return {.obstacle = found_.suspects.empty() ? "" : reason};
    }
    if (may_compare_ && barriers_ > 1) found_.barrier_bits = std::bit_width(std::min(codes_, most_codes));
    return std::move(found_);
  }

 private:
  // Copies that the compiler made of one barrier are the same barrier.
  uint32_t code_of(const Site& site, uint32_t number) {
    const auto [entry, added] = code_of_site_.try_emplace(number);
    if (added || site.lines.empty()) entry->second = codes_++ % most_codes + 1;
    return entry->second;
  }

  // The last before it or, for a loop that tests at its end, the first after.
  static std::vector<facts::SourceLine> branch_of(const FunctionPlan& plan, const Dependences::Influence& varying,
                                                  StatementIndex at) {
    const auto after = std::ranges::upper_bound(varying.branches, at);
    const auto jumps_over = [&](StatementIndex branch) {
      const Instruction& jump = *instruction_in(plan.function.body[branch]);
      if (jump.form->opcode != Opcode::bra) return false;
      return std::ranges::none_of(std::span(plan.function.body).first(at).subspan(branch), [&](const auto& between) {
        const auto* label = std::get_if<ptx::DefineLabel>(&between.what);
        return label && label->index == jump.operands[0].index;
      });
    };
    const auto open = std::find_if(std::make_reverse_iterator(after), varying.branches.rend(), jumps_over);
    if (open != varying.branches.rend()) return plan.lines.lines_of(*open);
    if (varying.branches.empty()) return {};
    return plan.lines.lines_of(after == varying.branches.begin() ? *after : *std::prev(after));
  }

  Plan& plan_;
  Meetings found_;
  std::map<uint32_t, uint32_t> code_of_site_;
  uint32_t codes_ = 0, barriers_ = 0;
  bool may_compare_ = true, is_possible_ = true;
};

}  // namespace

const Operand* member_mask(const Instruction& instruction) {
  const Opcode opcode = instruction.form->opcode;
  const bool is_warp_wide = opcode == Opcode::shfl || opcode == Opcode::vote || opcode == Opcode::match ||
                            opcode == Opcode::redux || (opcode == Opcode::bar && instruction.form->has(".warp"));
  return is_warp_wide && instruction.form->has(".sync") ? &instruction.operands.back() : nullptr;
}

std::optional<Barrier> barrier_of(const Instruction& instruction) {
  const ptx::Form& form = *instruction.form;
  if ((form.opcode != Opcode::bar && form.opcode != Opcode::barrier) || form.has(".warp") || form.has(".cluster"))
    return std::nullopt;
  const bool reduces = form.has(".red");
  return Barrier{&instruction.operands[reduces ? 1 : 0], instruction.operands.size() == (reduces ? 3U : 1U),
                 form.opcode == Opcode::bar || form.has(".aligned")};
}

Meetings find_meetings(Plan& plan, uint32_t target_sm) {
  MeetingFinder finder(plan);
  for (const auto& [index, function] : plan.functions) finder.add(function);
  return finder.finish(target_sm);
}

}  // namespace cuwhy::plan
