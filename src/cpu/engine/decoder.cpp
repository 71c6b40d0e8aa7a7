#include "cpu/engine/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/engine/loop_state.h"
#include "cpu/engine/scheduler.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {
namespace {

using Kind = ptx::Operand::Kind;
constexpr u32 max_local_bytes = 512 << 10;

const Op* refuse(const Op* op, Warp&) { throw Unsupported{*static_cast<const std::string*>(op->data)}; }

// Runs the next `count` ops for the lanes whose predicate holds. None of those ops waits or branches.
template <bool inverted>
const Op* run_guarded(const Op* op, Warp& warp) {
  const Mask before = warp.mask;
  const Mask holds = true_lanes(warp.at<u32>(op->ref[0]));
  const Op* const end = op + 1 + op->count;
  warp.mask &= inverted ? ~holds : holds;
  op = warp.mask == 0 ? end : op + 1;
  if (warp.watcher != nullptr) op = run_watched(op, end, warp);
  while (op < end) op = op->run(op, warp);
  warp.mask = before;
  return end;
}

using Describe = void (*)(Decoder&);

Describe description_of(ptx::Opcode opcode) {
  switch (opcode) {
#define INSTRUCTION(opcode, function, note) \
  case ptx::Opcode::opcode: return function;
#include "cpu/instructions/instructions.def"
#undef INSTRUCTION
    default: throw Unsupported{};
  }
}

bool may_wait_or_leave(const ptx::Instruction& instruction) {
  using enum ptx::Effect;
  const ptx::Effect effect = ptx::effect_of(instruction);
  const ptx::Opcode opcode = instruction.form->opcode;
  return effect == collective || effect == branch || effect == call || effect == leave || opcode == ptx::Opcode::wmma ||
         opcode == ptx::Opcode::ldmatrix || opcode == ptx::Opcode::stmatrix;
}

}  // namespace

std::unique_ptr<Routine> decode(Kernel& kernel, u32 function) { return Decoder(kernel, function).run(); }

Type as_unsigned(Type type) {
  switch (ptx::size_of(type)) {
    case 1: return Type::u8;
    case 2: return Type::u16;
    case 4: return Type::u32;
    case 8: return Type::u64;
    default: throw Unsupported{};
  }
}

u32 bits_in(Type type) {
  if (type == Type::u2 || type == Type::s2) return 2;
  return type == Type::u4 || type == Type::s4 ? 4 : 8 * ptx::size_of(as_unsigned(type));
}

Decoder::Decoder(Kernel& kernel, u32 function)
    : kernel_(kernel), function_(kernel.program().module.functions[function]), routine_(std::make_unique<Routine>()) {
  routine_->function = function;
  routine_->is_added = cpu::is_added(function_.name);
}

std::unique_ptr<Routine> Decoder::run() {
  drafts_.labels.resize(function_.labels.size());
  bind_parameters();
  for (const ptx::Statement& statement : function_.body) {
    decode_statement(statement);
    ++statement_;
  }
  leave();
  simplify(drafts_, function_.is_kernel);
  assemble(drafts_, *routine_);
  return std::move(routine_);
}

LocalSlot Decoder::allocate_local(u64 size, u32 alignment) {
  const u64 offset = round_up(local_top_, std::max(alignment, 4U));
  if (size > max_local_bytes || offset + size > max_local_bytes) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
  local_top_ = round_up(offset + size, 4);
  routine_->local_bytes = std::max(routine_->local_bytes, local_top_);
  routine_->local_alignment = std::max(routine_->local_alignment, alignment);
  return {static_cast<u32>(offset), static_cast<u32>(size)};
}

void Decoder::declare(u32 index) {
  const ptx::Variable& variable = function_.variables[index];
  if (variable.space != Space::local && variable.space != Space::param) return;
  const LocalSlot slot = allocate_local(variable.size(), variable.effective_alignment());
  variables_[index] = {.kind = Address::Base::frame, .space = Space::local, .offset = slot.offset};
}

LocalSlot Decoder::bind(const ptx::Operand& formal) {
  if (formal.kind == Kind::reg) return allocate_local(std::max(4U, ptx::size_of(register_type(formal))), 8);
  declare(formal.index);
  return {static_cast<u32>(variables_.at(formal.index).offset),
          static_cast<u32>(function_.variables[formal.index].size())};
}

// A call's arguments and results pass through local memory, even those that are declared as registers.
void Decoder::bind_parameters() {
  if (function_.is_kernel) {
    for (size_t index = 0; index < kernel_.parameters.size(); ++index) {
      variables_[function_.parameters[index].index] = {.kind = Address::Base::parameters,
                                                       .space = Space::global,
                                                       .offset = static_cast<s64>(kernel_.parameters[index].offset)};
    }
    return;
  }
  for (const ptx::Operand& formal : function_.results) routine_->results.push_back(bind(formal));
  for (const ptx::Operand& formal : function_.parameters) {
    routine_->parameters.push_back(bind(formal));
    if (formal.kind == Kind::reg) emit_frame_load(*this, register_value(formal), routine_->parameters.back());
  }
}

void Decoder::leave() {
  for (size_t index = 0; index < routine_->results.size(); ++index) {
    const ptx::Operand& formal = function_.results[index];
    if (formal.kind == Kind::reg) emit_frame_store(*this, routine_->results[index], register_value(formal));
  }
  emit_return(*this);
}

void Decoder::decode_statement(const ptx::Statement& statement) {
  if (const auto* label = std::get_if<ptx::DefineLabel>(&statement.what)) return place_label(label->index);
  if (const auto* variable = std::get_if<ptx::DeclareVariable>(&statement.what)) return declare(variable->index);
  if (std::holds_alternative<ptx::OpenScope>(statement.what)) return scopes_.push_back(local_top_);
  if (std::holds_alternative<ptx::CloseScope>(statement.what) && !scopes_.empty()) {
    local_top_ = scopes_.back();
    return scopes_.pop_back();
  }
  instruction_ = std::get_if<ptx::Instruction>(&statement.what);
  if (instruction_ == nullptr) return;
  if (guard() != nullptr && opcode() != ptx::Opcode::bra) return decode_guarded();
  decode_unguarded();
}

Value Decoder::guard_register() {
  if (guard()->kind != Kind::reg) throw Unsupported{"has a guard that is no register"};
  return register_value(*guard());
}

void Decoder::decode_guarded() {
  if (may_wait_or_leave(*instruction_)) {
    const u32 skip = new_label();
    jump_if(guard_register(), !guard()->inverted, skip);
    decode_unguarded();
    return place_label(skip);
  }
  emit(guard()->inverted ? run_guarded<true> : run_guarded<false>, {}, {guard_register()});
  const size_t first = drafts_.ops.size();
  decode_unguarded();
  drafts_.ops[first - 1].op.count = drafts_.ops.size() - first;
  for (Draft& draft : std::span(drafts_.ops).subspan(first)) draft.guarded = true;
}

void Decoder::decode_unguarded() {
  const size_t first = drafts_.ops.size();
  untaken_ = form().modifiers;
  for (const Type type : form().types) take(ptx::name_of(type));
  late_moves_.clear();
  try {
    description_of(opcode())(*this);
    if (!untaken_.empty()) throw Unsupported{};
    for (const auto& [to, from, sign_extend] : late_moves_) move(to, from, sign_extend);
  } catch (const Unsupported& unsupported) {
    drafts_.ops.resize(first);
    for (u32& label : drafts_.labels) label = std::min<u32>(label, first);
    const std::string what =
        unsupported.what.empty() ? fmt::format("executes `{}`", form().mnemonic) : unsupported.what;
    emit(refuse).data = keep(what);
  }
  // An op is only as pure as its instruction, whose other ops may set a rounding mode for it.
  const auto made = std::span(drafts_.ops).subspan(first);
  const ptx::Effect effect = ptx::effect_of(*instruction_);
  const bool pure =
      (effect == ptx::Effect::none || effect == ptx::Effect::load) && std::ranges::all_of(made, &Draft::pure);
  for (Draft& draft : made) {
    draft.pure = pure;
    draft.may_pause = effect != ptx::Effect::branch && may_wait_or_leave(*instruction_);
  }
}

bool Decoder::is_added() const { return routine_->is_added; }

void Decoder::note_memory_use(const MemoryOperand* operand, Value base, u32 size, bool polls) {
  drafts_.ops.back().memory_use = {.operand = operand, .base = base.id, .size = size, .polls = polls};
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(untaken_, modifier);
  if (found == untaken_.end()) return false;
  untaken_.erase(found);
  return true;
}

std::optional<u32> Decoder::take_any(std::initializer_list<std::string_view> choices) {
  const auto found = std::ranges::find_first_of(untaken_, choices);
  if (found == untaken_.end()) return std::nullopt;
  const u32 position = std::ranges::find(choices, *found) - choices.begin();
  untaken_.erase(found);
  return position;
}

u32 Decoder::take_one(std::initializer_list<std::string_view> choices) {
  const std::optional<u32> position = take_any(choices);
  if (!position) throw Unsupported{};
  return *position;
}

void Decoder::ignore(std::initializer_list<std::string_view> prefixes) {
  std::erase_if(untaken_, [&](std::string_view modifier) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return modifier.starts_with(prefix); });
  });
}

Op& Decoder::emit(Handler handler, const Values& results, const Values& sources) {
  Draft& draft = drafts_.ops.emplace_back();
  draft.op.run = handler;
  draft.op.statement = statement_;
  draft.results = results.size();
  draft.operands = results;
  draft.operands.insert(draft.operands.end(), sources.begin(), sources.end());
  return draft.op;
}

void Decoder::emit_lane_op(Handler handler, const void* data, Value result, const Values& sources, Type result_type,
                           std::span<const Type> source_types) {
  const auto fits = [&](Value value, Type type) { return is_wide(value) == (ptx::size_of(type) == 8); };
  if (!fits(result, result_type) || !std::ranges::equal(sources, source_types, fits)) throw Unsupported{};
  emit(handler, {result}, sources).data = data;
  note_pure();
}

u32 Decoder::new_label() {
  drafts_.labels.push_back(0);
  return drafts_.labels.size() - 1;
}

u32 Decoder::label(const ptx::Operand& operand) const {
  if (operand.kind != Kind::label) throw Unsupported{};
  return operand.index;
}

void Decoder::jump(u32 label) {
  emit(run_jump);
  drafts_.ops.back().target = label;
  end_path();
}

void Decoder::jump_if(Value predicate, bool inverted, u32 label) {
  emit(run_branch, {}, {predicate}).count = inverted ? all_lanes : 0;
  drafts_.ops.back().target = label;
}

}  // namespace cuwhy::cpu
