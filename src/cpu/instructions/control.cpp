// Branches, calls and the stack.
#include <fmt/core.h>

#include <algorithm>

#include "cpu/instructions/instructions.h"
#include "support/text.h"

namespace cuwhy::cpu {
namespace {

using Kind = ptx::Operand::Kind;

// A loop gives way after this many polls that saw nothing new, or polls of any kind.
constexpr u32 idle_poll_limit = 16, poll_limit = 1 << 13;

const Op* go_to(const Op* op, Warp& warp) {
  const Op* const target = op + op->value;
  if (op->value > 0 || (++warp.laps < warp.lap_limit && warp.idle_polls < idle_poll_limit && warp.polls < poll_limit))
    return target;
  warp.laps = warp.idle_polls = warp.polls = 0;
  return warp.park(target, Group::State::yielded);
}

// Leaves some of the running lanes to go on later from `pc`.
void split_off(Warp& warp, Mask lanes, const Op* pc) {
  warp.groups.push_back({warp.frame, pc, lanes});
  warp.mask &= ~lanes;
  warp.stop = std::min(warp.stop, pc);
}

// Goes on in another frame: at once, unless other lanes might be further behind.
const Op* continue_in(Warp& warp, Frame* frame, const Op* pc) {
  warp.enter(frame);
  return warp.groups.empty() ? pc : warp.park(pc);
}

void copy_slots(Warp& warp, u32 to_base, std::span<const LocalSlot> to, u32 from_base,
                std::span<const LocalSlot> from) {
  for (size_t index = 0; index < std::min(to.size(), from.size()); ++index) {
    Lanes<u32>* target = warp.local.data() + (to_base + to[index].offset) / 4;
    const Lanes<u32>* source = warp.local.data() + (from_base + from[index].offset) / 4;
    for (u32 done = 0; done < std::min(to[index].size, from[index].size); done += 4)
      assign(warp, (target++)->data(), [word = (source++)->data()](u32 lane) { return word[lane]; });
  }
}

// Lanes that make the same call as others that are still inside it share their frame, and so can rejoin them.
Frame* frame_for(Warp& warp, const Routine& routine, const Op* call) {
  for (const Group& group : warp.groups) {
    Frame* open = group.frame;
    while (open->depth > warp.frame->depth + 1) open = open->caller;
    if (open->caller != warp.frame || open->call != call || open->routine != &routine) continue;
    open->lanes |= warp.mask;
    return open;
  }
  return warp.open_frame(routine, call);
}

const Op* call_function(const Op* op, Warp& warp, u32 function) {
  const Routine& routine = warp.grid->launch.kernel->routine(function);
  Frame* const callee = frame_for(warp, routine, op);
  copy_slots(warp, callee->local_base, routine.parameters, warp.frame->local_base,
             static_cast<const CallSite*>(op->data)->arguments);
  return continue_in(warp, callee, routine.ops.data());
}

const Op* run_call(const Op* op, Warp& warp) {
  return call_function(op, warp, static_cast<const CallSite*>(op->data)->function);
}

Handler outside_function(const ptx::Function& function, const CallSite& site) {
  if (const Handler handler = system_call(function.name, site)) return handler;
  const std::string name = demangled(std::string(function.name));
  if (name.starts_with("cuda") || name.starts_with("__cuda"))
    throw Unsupported{fmt::format("calls `{}` of the device runtime", name)};
  throw Unsupported{fmt::format("calls `{}`, a function without PTX", name)};
}

const Op* run_indirect_call(const Op* op, Warp& warp) {
  const u64* const targets = warp.at<u64>(op->ref[0]);
  const u64 target = targets[std::countr_zero(warp.mask)];
  Mask others = 0;
  for_each_lane(warp.mask, [&](u32 lane) { others |= targets[lane] != target ? lane_bits[lane] : 0; });
  if (others != 0) split_off(warp, others, op);
  const Program& program = warp.grid->launch.kernel->program();
  const std::optional<u32> function = program.function_at(target);
  if (!function) throw Fault{CUDA_ERROR_INVALID_PC};
  const ptx::Function& callee = program.module.functions[*function];
  if (callee.has_body) return call_function(op, warp, *function);
  return outside_function(callee, *static_cast<const CallSite*>(op->data))(op, warp);
}

const Op* run_exit(const Op*, Warp& warp) {
  warp.exit_running_lanes();
  return parked();
}

const Op* run_return(const Op*, Warp& warp) {
  Frame* const left = warp.frame;
  copy_slots(warp, left->caller->local_base, static_cast<const CallSite*>(left->call->data)->results, left->local_base,
             left->routine->results);
  warp.leave_frame(left);
  return continue_in(warp, left->caller, left->call + 1);
}

const Op* run_trap(const Op*, Warp&) { throw Fault{CUDA_ERROR_LAUNCH_FAILED}; }

const Op* run_nanosleep(const Op* op, Warp& warp) {
  warp.idle_polls = idle_poll_limit;
  return op + 1;
}

// All lanes get the same address, with room for the largest request.
const Op* run_alloca(const Op* op, Warp& warp) {
  u64 size = 0;
  for_each_lane(warp.mask, [&](u32 lane) { size = std::max(size, warp.at<u64>(op->ref[1])[lane]); });
  const u64 address = round_up(warp.frame->local_top, op->count);
  warp.grow_local(address + std::min<u64>(size, UINT32_MAX));
  warp.frame->local_top = round_up(address + size, 4);
  assign(warp, warp.at<u64>(op->ref[0]), [=](u32) { return address; });
  return op + 1;
}

// Lanes that are elsewhere in this call may still use what would be freed.
const Op* run_stackrestore(const Op* op, Warp& warp) {
  Frame& frame = *warp.frame;
  if (warp.mask != frame.lanes) return op + 1;
  u32 top = frame.local_base + frame.routine->local_bytes;
  for_each_lane(warp.mask, [&](u32 lane) { top = std::max(top, warp.at<u32>(op->ref[0])[lane]); });
  frame.local_top = std::min(frame.local_top, top);
  return op + 1;
}

Type type_of_actual(Decoder& d, const ptx::Operand& actual) {
  if (actual.kind == Kind::reg) return d.function().declaration_of(actual.index).type;
  return actual.kind == Kind::f32 ? Type::f32 : Type::b64;
}

// An argument or result that is not a .param variable gets a place of its own.
LocalSlot slot_for(Decoder& d, const ptx::Operand& actual) {
  if (actual.kind != Kind::local) return d.allocate_local(8, 8);
  const Address address = d.address_of(actual);
  if (address.kind != Address::Base::frame || actual.value != 0) throw Unsupported{};
  return {static_cast<u32>(address.offset), static_cast<u32>(d.function().variables[actual.index].size())};
}

}  // namespace

const Op* run_jump(const Op* op, Warp& warp) { return go_to(op, warp); }

const Op* run_branch(const Op* op, Warp& warp) {
  const Mask taken = (true_lanes(warp.at<u32>(op->ref[0])) ^ op->count) & warp.mask;
  if (taken == 0) return op + 1;
  if (taken == warp.mask) return go_to(op, warp);
  if (op->value > 0) {
    split_off(warp, taken, op + op->value);
    return op + 1;
  }
  split_off(warp, warp.mask & ~taken, op + 1);
  return go_to(op, warp);
}

void describe_bra(Decoder& d) {
  d.take(".uni");
  if (d.guard() == nullptr) return d.jump(d.label(d.operand(0)));
  d.jump_if(d.guard_register(), d.guard()->inverted, d.label(d.operand(0)));
}

void describe_brx(Decoder& d) {
  d.take(".idx");
  d.take(".uni");
  for (u32 number = 0; const ptx::Operand& target : d.function().labels[d.label(d.operand(1))].targets) {
    const Value chosen = d.compute([](u32 a, u32 b) { return a == b; }, {d.in(0, Type::u32), d.constant(number++)});
    d.jump_if(chosen, false, d.label(target));
  }
  d.emit(run_trap);
}

void describe_call(Decoder& d) {
  d.take(".uni");
  const size_t at = d.operand(0).kind == Kind::list ? 1 : 0;
  const auto list = [&](size_t index) {
    const bool present = index < d.operand_count() && d.operand(index).kind == Kind::list;
    return present ? d.operand(index).items : std::span<const ptx::Operand>();
  };
  CallSite site;
  for (const ptx::Operand& result : list(0)) site.results.push_back(slot_for(d, result));
  for (const ptx::Operand& argument : list(at + 1)) {
    site.arguments.push_back(slot_for(d, argument));
    if (argument.kind != Kind::local)
      emit_frame_store(d, site.arguments.back(), d.in(argument, type_of_actual(d, argument)));
  }
  if (d.operand(at).kind == Kind::function) {
    site.function = d.kernel().program().definition_of(d.operand(at).index);
    const ptx::Function& callee = d.kernel().program().module.functions[site.function];
    d.emit(callee.has_body ? run_call : outside_function(callee, site)).data = d.keep(site);
  } else {
    d.emit(run_indirect_call, {}, {d.in(at, Type::u64)}).data = d.keep(site);
  }
  for (size_t index = 0; const ptx::Operand& result : list(0)) {
    if (result.kind != Kind::local) emit_frame_load(d, d.out(result, type_of_actual(d, result)), site.results[index]);
    ++index;
  }
}

void emit_return(Decoder& d) {
  d.emit(d.function().is_kernel ? run_exit : run_return);
  d.end_path();
}

void describe_ret(Decoder& d) {
  d.take(".uni");
  d.leave();
}

void describe_exit(Decoder& d) {
  d.emit(run_exit);
  d.end_path();
}

void describe_trap(Decoder& d) {
  d.emit(run_trap);
  d.end_path();
}

void describe_nanosleep(Decoder& d) { d.emit(run_nanosleep); }

void describe_alloca(Decoder& d) {
  const u32 alignment = d.operand_count() > 2 ? d.operand(2).value : 8;
  d.emit(run_alloca, {d.out(0, Type::u64)}, {d.in(1, Type::u64)}).count = std::max(alignment, 8U);
}

void describe_stacksave(Decoder& d) { d.emit(run_alloca, {d.out(0, Type::u64)}, {d.constant(0, Type::u64)}).count = 4; }

void describe_stackrestore(Decoder& d) { d.emit(run_stackrestore, {}, {d.in(0, Type::u32)}); }

}  // namespace cuwhy::cpu
