#include "gpu/tracking_writer.h"

#include "gpu/watch.h"
#include "plan/meetings.h"

namespace cuwhy::gpu {
namespace {

using facts::Direction;
using plan::StatementIndex;
using plan::TrackedAccess;
using ptx::Effect;
using ptx::Instruction;
using ptx::Operand;
using ptx::Type;
using Manner = TrackedAccess::Manner;
using Target = TrackedAccess::Target;

constexpr const char* frame_shadow = "cuwhy_frame_shadow";

Kind kind_of(const TrackedAccess& access) {
  const bool reads = access.direction == Direction::read;
  switch (access.manner) {
    case Manner::atomic: return reads ? atomic_read : atomic_write;
    case Manner::narrow_atomic: return reads ? narrow_read : narrow_write;
    case Manner::volatile_shared: return reads ? volatile_read : volatile_write;
    default: return reads ? plain_read : plain_write;
  }
}

uint32_t what_of(const TrackedAccess& access, bool is_lenient) {
  return access.width | kind_of(access) << what_kind_shift | (access.direction != Direction::write ? what_reads : 0) |
         (access.direction != Direction::read ? what_writes : 0) |
         (access.target == Target::frame ? what_in_frame : 0) |
         (access.needs_old_value && !is_lenient ? what_uses_at_once : 0) | (is_lenient ? what_is_lenient : 0);
}

uint64_t wanted_bits(const TrackedAccess& access) {
  switch (access.target) {
    case Target::pointer: return wants_pointer(access.pointer);
    case Target::shared: return wants_shared;
    case Target::frame: return wants_frame;
    default: return wants_others | (access.space == ptx::Space::generic ? wants_shared : 0);
  }
}

// The operand after the address: what a store stores, or an atomic works with.
const Operand* data_of(const Instruction& instruction) {
  if (effect_of(instruction) == Effect::store) return &instruction.operands[1];
  if (effect_of(instruction) != Effect::atomic) return nullptr;
  return &instruction.operands[(writes_first_operand(instruction) ? 2 : 1) + (instruction.form->has(".cas") ? 1 : 0)];
}

}  // namespace

std::vector<std::string> TrackingWriter::added_parameters() const {
  if (function_.is_kernel) return {fmt::format(".param .align 8 .b8 {}[{}]", watch_parameter, sizeof(WatchHeader))};
  return {".param .b32 cuwhy_tracker", ".param .b64 cuwhy_wanted"};
}

std::vector<Writer::Argument> TrackingWriter::added_arguments() const {
  return {{Type::b32, tracker_}, {Type::b64, wanted_}};
}

Value TrackingWriter::is_wanted(uint64_t bits) {
  return out_.compute(Type::pred, "setp.ne.u64",
                      out_.compute(Type::b64, "and.b64", wanted_, fmt::format("{:#x}", bits)), 0);
}

Value TrackingWriter::local_address(std::string_view variable) {
  return out_.compute(Type::b32, "cvt.u32.u64", out_.compute(Type::b64, "mov.u64", variable));
}

void TrackingWriter::clear_frame_shadow() {
  const uint64_t bytes = (tracking_.frame->size() / padding_reach + 1) * padding_reach;
  out_.line(".local .align {} .b8 {}[{}];", padding_reach, frame_shadow, bytes);
  out_.only_if(is_wanted(wants_frame), [&] {
    const Value at = out_.compute(Type::b64, "mov.u64", frame_shadow), end = out_.plus(at, static_cast<int64_t>(bytes));
    const std::string again = out_.new_label();
    out_.line("{0}: st.local.v2.b64 [{1}], {{0, 0}}; add.s64 {1}, {1}, 16;", again, at);
    out_.line("@{} bra {};", out_.compute(Type::pred, "setp.lt.u64", at, end), again);
  });
}

void TrackingWriter::enter() {
  if (function_.is_kernel) {
    const auto header = [&](size_t offset) {
      return out_.compute(Type::b64, "ld.param.b64", fmt::format("[{}+{}]", watch_parameter, offset));
    };
    out_.line(".local .align 8 .b8 cuwhy_tracker[{}];", sizeof(Tracker));
    wanted_ = header(offsetof(WatchHeader, wanted));
    tracker_ = out_.call("cuwhy_begin",
                         {{Type::b32, local_address("cuwhy_tracker")},
                          {Type::b64, header(offsetof(WatchHeader, watch))},
                          {Type::b32, bounds_.launch().serial}},
                         0)[0];
  } else {
    tracker_ = out_.compute(Type::b32, "ld.param.b32", "[cuwhy_tracker]");
    wanted_ = out_.compute(Type::b64, "ld.param.b64", "[cuwhy_wanted]");
  }
  if (tracking_.frame) clear_frame_shadow();
  taints_.enter(out_.compute(Type::b32, "selp.b32", taint_of_register, 0, is_wanted(wants_frame)));
}

// Equal for stores of equal bytes, whether those come from registers or from literals.
Value TrackingWriter::hash_of(const Operand& data, uint32_t width) {
  Value hash = "0";
  const auto mix = [&](const Value& word) { hash = out_.compute(Type::b32, "mad.lo.u32", hash, 31, word); };
  const uint32_t size = width / std::max<size_t>(data.items.size(), 1);
  const uint32_t mask = size >= 4 ? ~0U : (1U << 8 * size) - 1;
  plan::for_each_part(data, [&](const Operand& part) {
    if (part.is_literal()) {
      if (size == 8) mix(fmt::to_string(static_cast<uint64_t>(part.value) >> 32));
      mix(fmt::to_string(part.value & mask));
    }
    if (!plan::is_register(part) || function_.declaration_of(part.index).vector != 1) return;
    const uint32_t bytes = size_of(out_.type_of(part.index));
    if (bytes < 2 || bytes > 8) return;
    Value word = out_.value(part);
    if (bytes == 2) word = out_.compute(Type::b32, "cvt.u32.u16", out_.compute(Type::b16, "mov.b16", word));
    if (bytes == 8) {
      const Value low = out_.new_register(Type::b32), high = out_.new_register(Type::b32);
      out_.line("mov.b64 {{{}, {}}}, {};", low, high, word);
      if (size == 8) mix(high);
      word = low;
    }
    mix(out_.compute(Type::b32, "and.b32", word, mask));
  });
  return hash;
}

Value TrackingWriter::start_of(const TrackedAccess& access) {
  if (!access.origin) return "0";
  Operand variable = access.origin->symbol;
  variable.value = 0;
  return out_.narrow(variable);
}

// Under -G, an atomic is in a function of NVIDIA's headers, and the user's line is that of the call.
Value TrackingWriter::site_of(const TrackedAccess& access) {
  if (!access.is_foreign || access.direction != Direction::update || function_.is_kernel)
    return fmt::to_string(access.site);
  const Value caller = bounds_.launch().caller;
  return out_.compute(Type::b32, "selp.b32", out_.compute(Type::b32, "sub.u32", caller, 1), access.site,
                      out_.compute(Type::pred, "setp.ne.u32", caller, 0));
}

TaintedBytes TrackingWriter::track(StatementIndex at, const TrackedAccess& access, const Value& allowed,
                                   const TaintedBytes& stored, const Value& hash) {
  const bool is_lenient = tracking_.lenient.contains(at);
  const Value happens = tests_.takes_part({access, at});
  if (!is_lenient) note_use(access.base, access.site + 1, happens);
  Value runs = is_wanted(wanted_bits(access));
  if (!stored.taint.empty()) runs = out_.compute(Type::pred, "setp.ne.or.u32", stored.taint, 0, runs);
  for (const Value& condition : {allowed, happens})
    if (!condition.empty()) runs = out_.compute(Type::pred, "and.pred", runs, condition);

  const bool reads = access.direction == Direction::read;
  const auto zero = [&] { return reads ? out_.compute(Type::b32, "mov.b32", 0) : ""; };
  TaintedBytes loaded = {zero(), zero()};
  out_.only_if(runs, [&] {
    const Value result = out_.call("cuwhy_track",
                                   {{Type::b32, tracker_},
                                    {Type::b64, tests_.address_of(access)},
                                    {Type::b32, fmt::to_string(what_of(access, is_lenient))},
                                    {Type::b32, site_of(access)},
                                    {Type::b32, start_of(access)},
                                    {Type::b32, access.target == Target::frame ? local_address(frame_shadow) : hash},
                                    {Type::b32, stored.taint.empty() ? "0" : stored.taint},
                                    {Type::b32, stored.unset.empty() ? "0" : stored.unset}},
                                   1)[0];
    if (reads) out_.line("mov.b64 {{{}, {}}}, {};", loaded.unset, loaded.taint, result);
  });
  return loaded;
}

void TrackingWriter::track_all(StatementIndex at, const Instruction& instruction, const Value& allowed) {
  const std::vector<TrackedAccess>& accesses = tracking_.accesses.at(at);
  const Operand* data = data_of(instruction);
  TaintedBytes bytes = data ? taints_.of_stored(*data, accesses[0].width) : TaintedBytes{};
  Value hash = effect_of(instruction) == Effect::store ? hash_of(*data, accesses[0].width) : "0";
  // An asynchronous copy stores what it has loaded, and equal addresses hold equal bytes.
  for (const TrackedAccess& access : accesses) {
    // Where only its source is bad, a target left unset would be an echo.
    bytes = track(at, access, &access == accesses.data() ? allowed : "", bytes, hash);
    if (&access != &accesses.back()) hash = out_.compute(Type::b32, "cvt.u32.u64", tests_.address_of(access));
  }
  effect_of(instruction) == Effect::load ? taints_.load(instruction, bytes, accesses[0].width)
                                         : taints_.propagate(instruction);
}

// A call at each branch would be too much code, so the use is kept until the thread ends.
void TrackingWriter::note_use(const Operand* operand, uint32_t site_plus_one, const Value& condition) {
  const Value taint = operand ? taints_.of(*operand) : "";
  if (taint.empty()) return;
  const Value counts = condition.empty() ? out_.compute(Type::pred, "setp.gt.s32", taint, 0)
                                         : out_.compute(Type::pred, "setp.gt.and.s32", taint, 0, condition);
  const Value use = out_.compute(Type::b32, "mad.lo.u32", site_plus_one, 1U << taint_use_shift,
                                 out_.compute(Type::b32, "and.b32", taint, taint_origin));
  out_.line("@{} st.local.b32 [{}+{}], {};", counts, tracker_, offsetof(Tracker, used), use);
}

void TrackingWriter::report_use() {
  const Value used = out_.compute(Type::b32, "ld.local.b32", fmt::format("[{}+{}]", tracker_, offsetof(Tracker, used)));
  out_.only_if(out_.compute(Type::pred, "setp.ne.u32", used, 0),
               [&] { out_.call("cuwhy_used", {{Type::b32, tracker_}}, 0); });
}

void TrackingWriter::before(StatementIndex at, const Instruction& instruction, const Value& allowed) {
  const Effect effect = effect_of(instruction);
  if (effect != Effect::none && !tracking_.lenient.contains(at)) note_use(instruction.guard, 0, "");
  if (effect == Effect::leave && (function_.is_kernel || instruction.form->opcode == ptx::Opcode::exit)) report_use();
  if (const auto found = tracking_.orderings.find(at); found != tracking_.orderings.end()) {
    using Release = plan::Ordering::Release;
    const plan::Ordering& ordering = found->second;
    if (ordering.release != Release::none)
      out_.only_if(out_.guard_of(instruction), [&] {
        out_.call("cuwhy_release",
                  {{Type::b32, tracker_}, {Type::b32, ordering.release == Release::device ? "1" : "0"}}, 0);
      });
    // The lanes execute a matrix load as one, after all that they did before.
    if (ordering.joins_warp && effect == Effect::memory) after(at, instruction);
  }
  tracking_.accesses.contains(at) ? track_all(at, instruction, allowed) : taints_.propagate(instruction);
}

void TrackingWriter::after(StatementIndex at, const Instruction& instruction) {
  const auto found = tracking_.orderings.find(at);
  if (found == tracking_.orderings.end()) return;
  out_.only_if(out_.guard_of(instruction), [&] {
    if (found->second.acquires)
      out_.call("cuwhy_acquire", {{Type::b32, tracker_}, {Type::b32, found->second.observes ? "1" : "0"}}, 0);
    if (found->second.joins_block) out_.call("cuwhy_join_block", {{Type::b32, tracker_}}, 0);
    if (!found->second.joins_warp) return;
    const Operand* mask = plan::member_mask(instruction);
    out_.call("cuwhy_join_warp", {{Type::b32, tracker_}, {Type::b32, mask ? out_.value(*mask) : "-1"}}, 0);
  });
}

}  // namespace cuwhy::gpu
