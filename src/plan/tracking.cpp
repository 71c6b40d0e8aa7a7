#include "plan/tracking.h"

#include <algorithm>
#include <bit>

#include "plan/meetings.h"
#include "plan/plan.h"

namespace cuwhy::plan {
namespace {

using facts::Direction;
using ptx::Effect;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;
using Manner = TrackedAccess::Manner;
using Release = Ordering::Release;
using Target = TrackedAccess::Target;

// Each is a call, and ptxas takes minutes over many thousands.
constexpr size_t most_accesses = 3000;
// CUB's larger kernels hold next to no code of the user's, and would each cost seconds.
constexpr size_t most_accesses_in_cub = 100;
// Its shadow doubles the local memory that the driver sets aside for every thread that the GPU can hold.
constexpr size_t largest_frame = 4096;

bool has_any(const ptx::Form& form, std::initializer_list<std::string_view> modifiers) {
  return std::ranges::any_of(modifiers, [&](std::string_view modifier) { return form.has(modifier); });
}

bool is_strong(const Instruction& instruction) {
  return effect_of(instruction) == Effect::atomic ||
         has_any(*instruction.form, {".volatile", ".relaxed", ".acquire", ".release", ".mmio"});
}

// Loads with these hints pass the first-level cache by, which is how older code reads what other blocks publish.
bool bypasses_cache(const Instruction& instruction) {
  return instruction.form->opcode == Opcode::ld && has_any(*instruction.form, {".cg", ".cv"});
}

Ordering ordering_of(const Instruction& instruction, bool result_is_used) {
  const ptx::Form& form = *instruction.form;
  const Release scope = form.has(".cta") ? Release::block : Release::device;
  if (const std::optional<Barrier> barrier = barrier_of(instruction)) {
    if (barrier->is_for_all) return {.joins_block = true};
    return {Release::block, !form.has(".arrive")};
  }
  switch (form.opcode) {
    case Opcode::bar: return {.joins_warp = true};
    case Opcode::barrier: return form.has(".arrive") ? Ordering{Release::device} : Ordering{.acquires = true};
    case Opcode::ldmatrix: return {.joins_warp = true};
    case Opcode::membar:
    case Opcode::fence: return form.has(".proxy") ? Ordering{} : Ordering{scope};
    case Opcode::mbarrier:
      if (has_any(form, {".test_wait", ".try_wait"})) return {.acquires = true};
      return {has_any(form, {".cluster", ".shared::cluster"}) ? Release::device : Release::block};
    case Opcode::cp: return {form.has(".mbarrier") ? Release::block : Release::none};
    default:
      return {has_any(form, {".release", ".acq_rel"}) ? scope : Release::none,
              result_is_used && is_strong(instruction)};
  }
}

class FunctionTracker {
 public:
  FunctionTracker(Plan& plan, FunctionPlan& function, Usage& usage, FunctionTracking& tracking)
      : plan_(plan),
        function_(function),
        code_(function.function),
        usage_(usage),
        tracking_(tracking),
        dependences_(code_),
        data_(dependences_.influence([&](StatementIndex, const Instruction& each) { return gives_data(each); })) {}

  // Gives the number of accesses.
  size_t run() {
    find_frame();
    for_each_instruction(code_, [&](StatementIndex at, const Instruction& instruction) {
      note_hidden_effects(instruction);
      for (const Access& access : accesses_of(code_, instruction)) add(at, instruction, access);
      note_ordering(at, instruction);
    });
    find_taints();
    if (code_.is_kernel) {
      find_deciding_arguments();
      compare_blocks();
    }
    return tracking_.accesses.size();
  }

  // Whether data, or a caller, decides which barriers and fences are passed.
  bool order_varies() const {
    return std::ranges::any_of(tracking_.orderings, [&](const auto& entry) {
      return (entry.second.joins_block || entry.second.joins_warp) &&
             (!code_.is_kernel || data_.statements[entry.first]);
    });
  }

 private:
  bool gives_data(const Instruction& instruction) const {
    if (effect_of(instruction) == Effect::none)
      return std::ranges::any_of(instruction.operands, [](const Operand& operand) {
        return operand.name.starts_with("%smid") || operand.name.starts_with("%warpid");
      });
    return !parameter_loaded(code_, instruction) && instruction.form->opcode != Opcode::shfl;
  }

  bool is_used(const Instruction& instruction) const {
    return std::ranges::any_of(registers_written(instruction),
                               [&](Register reg) { return !dependences_.readers(reg).empty(); });
  }

  // The frame is followed if all that reaches it is in plain sight. The math library's own array is left alone: it
  // would make each use of sinf look as if it depended on data.
  void find_frame() {
    const auto frame = std::ranges::find(code_.variables, Space::local, &ptx::Variable::space);
    if (std::ranges::count(code_.variables, Space::local, &ptx::Variable::space) != 1) return;
    std::vector<Register> addresses;
    bool is_plain = true;
    for_each_instruction(code_, [&](StatementIndex, const Instruction& instruction) {
      for (const Operand& operand : instruction.operands) {
        is_plain &= !operand.name.starts_with("__cudart_");
        if (operand.kind == Operand::Kind::local && &code_.variables[operand.index] == &*frame)
          std::ranges::copy(registers_written(instruction), std::back_inserter(addresses));
      }
    });
    const std::vector<bool> points_in = dependences_.following(
        addresses, [](StatementIndex, const Instruction& each) { return effect_of(each) == Effect::none; });
    for_each_instruction(code_, [&](StatementIndex at, const Instruction& instruction) {
      if (effect_of(instruction) == Effect::none || effect_of(instruction) == Effect::branch) return;
      size_t uses = 0;
      for (const Operand& operand : instruction.operands)
        for_each_part(operand, [&](const Operand& part) { uses += is_register(part) && points_in[part.index]; });
      for (const Access& access : accesses_of(code_, instruction)) {
        const Origin* origin = function_.origins.fixed_origin(function_.origins.source_of(access));
        if (origin && origin->variable == &*frame && access.base && is_register(*access.base)) uses--;
      }
      is_plain &= uses == 0 || callee_given(at, instruction) == "vprintf";
    });
    if (is_plain && frame->size() <= largest_frame) tracking_.frame = &*frame;
  }

  // The function to which this instruction passes an argument, if it does.
  std::string_view callee_given(StatementIndex at, const Instruction& instruction) const {
    const auto call = function_.calls.upper_bound(at);
    if (instruction.form->space() != Space::param || call == function_.calls.end()) return {};
    return parts_of_call(dependences_.instruction(call->first)).target->name;
  }

  void note_hidden_effects(const Instruction& instruction) {
    const Opcode opcode = instruction.form->opcode;
    if (opcode == Opcode::wgmma || opcode == Opcode::setmaxnreg || opcode == Opcode::tcgen05)
      usage_.obstacle = "it uses `" + std::string(name_of(opcode)) + "`";
    usage_.shared.is_blind |= opcode == Opcode::mapa;
    if (opcode != Opcode::mbarrier && !instruction.form->has(".mbarrier") && has_untested_access(code_, instruction))
      usage_.shared.is_blind = usage_.anywhere.is_blind = true;
  }

  void note_ordering(StatementIndex at, const Instruction& instruction) {
    Ordering ordering = ordering_of(instruction, is_used(instruction));
    if (ordering.release == Release::none && !ordering.acquires && !ordering.joins_block && !ordering.joins_warp)
      return;
    const auto access = tracking_.accesses.find(at);
    ordering.observes = access == tracking_.accesses.end() || access->second[0].manner != Manner::volatile_shared;
    tracking_.orderings[at] = ordering;
    usage_.has_releases |= ordering.release != Release::none;
    usage_.waits_for_others |=
        ordering.acquires && instruction.form->space() != Space::shared && (!code_.is_kernel || data_.statements[at]);
  }

  std::optional<Target> target_of(const Access& access, const Origin* origin) const {
    const ptx::Variable* variable = origin ? origin->variable : nullptr;
    const Space space = access.space == Space::generic && variable ? variable->space : access.space;
    if (space == Space::shared) return Target::shared;
    if (space == Space::local && variable && variable == tracking_.frame) return Target::frame;
    if (space != Space::global && space != Space::generic) return std::nullopt;
    if (variable) return Target::variable;
    if (origin && origin->kind == Origin::Kind::unbounded) return std::nullopt;
    return origin && origin->kind == Origin::Kind::parameter && code_.is_kernel ? Target::pointer : Target::anywhere;
  }

  // A loop that goes round until this load gives another value.
  bool is_poll(StatementIndex at) const {
    return dependences_.influence([&](StatementIndex other, const Instruction&) { return other == at; }).statements[at];
  }

  // The documented way to build an atomic reads the first guess for its compare-and-swap with a plain load.
  bool is_first_guess(const Instruction& load) const {
    std::vector<Register> copies = registers_written(load);
    for (size_t next = 0; next < copies.size() && next < 16; next++) {
      for (const StatementIndex at : dependences_.readers(copies[next])) {
        const Instruction& reader = dependences_.instruction(at);
        if (reader.form->has(".cas") && is_register(reader.operands[2]) && reader.operands[2].index == copies[next])
          return true;
        // Under -G, it is a call.
        if (callee_given(at, reader).find("atomicCAS") != std::string_view::npos) return true;
        if (reader.form->opcode == Opcode::mov)
          std::ranges::copy(registers_written(reader), std::back_inserter(copies));
      }
    }
    return false;
  }

  Manner manner_of(StatementIndex at, const Instruction& instruction, Target target) const {
    const bool loads = effect_of(instruction) == Effect::load;
    if (instruction.form->has(".volatile"))
      return (target == Target::shared || target == Target::anywhere) && !(loads && is_poll(at))
                 ? Manner::volatile_shared
                 : Manner::atomic;
    if (is_strong(instruction)) return instruction.form->has(".cta") ? Manner::narrow_atomic : Manner::atomic;
    return loads && (is_first_guess(instruction) || (bypasses_cache(instruction) && is_poll(at))) ? Manner::atomic
                                                                                                  : Manner::plain;
  }

  void add(StatementIndex at, const Instruction& instruction, const Access& access) {
    const Source source = function_.origins.source_of(access);
    const Origin* origin = function_.origins.fixed_origin(source);
    const std::optional<Target> target = target_of(access, origin);
    if (!target) return;
    TrackedAccess tracked = {access, *target};
    tracked.pointer =
        std::ranges::find(function_.bounded_parameters, source.index) - function_.bounded_parameters.begin();
    if (tracked.target == Target::pointer && tracked.pointer == function_.bounded_parameters.size())
      tracked.target = Target::anywhere;
    tracked.origin = origin && origin->variable && tracked.target != Target::variable ? origin : nullptr;
    tracked.manner = manner_of(at, instruction, *target);
    tracked.needs_old_value = access.direction == Direction::update && !instruction.form->has(".exch");

    // Which lane moves which byte of a matrix is the hardware's secret.
    const bool is_followed =
        (access.warp_lanes == 0 || instruction.form->opcode == Opcode::ldmatrix) && !access.actual_width;
    const bool writes = access.direction != Direction::read;
    note_use(tracked, is_followed
                          ? Use{.reads = access.direction != Direction::write,
                                .writes = writes,
                                .is_plain = tracked.manner != Manner::atomic,
                                .varies = !code_.is_kernel || data_.statements[at] || data_.reaches(access.base),
                                .granule = std::bit_floor(access.width)}
                          : Use{.is_blind = writes});
    if (!is_followed) return;
    const Site site = site_of(function_, at, access, source);
    tracked.site = plan_.sites.intern(site);
    tracked.is_foreign = site.is_foreign();
    tracking_.accesses[at].push_back(tracked);
  }

  void note_use(const TrackedAccess& access, const Use& use) {
    switch (access.target) {
      case Target::pointer: usage_.pointers[access.pointer] |= use; break;
      case Target::variable: usage_.variables |= use; break;
      case Target::shared: usage_.shared |= use; break;
      case Target::frame: usage_.own |= use; break;
      case Target::anywhere:
        usage_.anywhere |= use;
        if (access.space == Space::generic) usage_.shared |= use;
    }
  }

  void find_taints() {
    const auto carries = [](StatementIndex, const Instruction& instruction) { return carries_taint(instruction); };
    std::vector<Register> sources = tracking_.maybe_unset = dependences_.maybe_unset();
    const std::vector<bool> from_unset = dependences_.following(sources, carries);
    const bool merges_by_data = std::ranges::any_of(sources, [&](Register reg) { return data_.registers[reg]; });
    for (const auto& [at, accesses] : tracking_.accesses) {
      const Instruction& instruction = dependences_.instruction(at);
      if (effect_of(instruction) == Effect::load)
        std::ranges::copy(registers_written(instruction), std::back_inserter(sources));
      if (std::ranges::any_of(registers_read(instruction), [&](Register reg) { return from_unset[reg]; }))
        usage_.own |= {.reads = true, .varies = !code_.is_kernel || merges_by_data || data_.statements[at]};
    }
    tracking_.may_be_tainted = dependences_.following(sources, carries);
    for_each_instruction(code_, [&](StatementIndex at, const Instruction& instruction) {
      if (effect_of(instruction) == Effect::none) return;
      const std::vector<facts::SourceLine> lines = function_.lines.lines_of(at);
      if (code_.name.starts_with("_ZN3cub") ||
          std::ranges::any_of(lines, [](const auto& line) { return line.file.find("/cub/") != std::string::npos; }))
        tracking_.lenient.insert(at);
    });
  }

  void find_deciding_arguments() {
    std::vector<Register> deciding;
    for_each_instruction(code_, [&](StatementIndex at, const Instruction& instruction) {
      if (instruction.guard) deciding.push_back(instruction.guard->index);
      if (instruction.form->opcode == Opcode::brx || member_mask(instruction))
        std::ranges::copy(registers_read(instruction), std::back_inserter(deciding));
      if (const auto found = tracking_.accesses.find(at); found != tracking_.accesses.end())
        for (const TrackedAccess& access : found->second)
          if (access.base && is_register(*access.base)) deciding.push_back(access.base->index);
    });
    const std::vector<bool> feeds = dependences_.feeding(deciding);
    for_each_instruction(code_, [&](StatementIndex at, const Instruction& instruction) {
      if (const Operand* parameter = feeds[at] ? parameter_loaded(code_, instruction) : nullptr)
        usage_.deciding.push_back({static_cast<uint32_t>(parameter - code_.parameters.data()),
                                   static_cast<uint32_t>(instruction.operands[1].value),
                                   size_of(instruction.form->type()) * instruction.form->vector});
    });
  }

  void compare_blocks() {
    const Dependences::Influence by_block = dependences_.influence([](StatementIndex, const Instruction& instruction) {
      return std::ranges::any_of(instruction.operands, [](const Operand& operand) {
        return operand.name.starts_with("%ctaid") || operand.name.starts_with("%cluster");
      });
    });
    bool alike =
        std::ranges::none_of(tracking_.orderings, [&](const auto& entry) { return by_block.statements[entry.first]; });
    for (const auto& [at, accesses] : tracking_.accesses)
      for (const TrackedAccess& access : accesses)
        alike &= access.target != Target::anywhere &&
                 (access.target != Target::shared || !(by_block.statements[at] || by_block.reaches(access.base)));
    usage_.blocks_are_alike = alike;
  }

  Plan& plan_;
  FunctionPlan& function_;
  const ptx::Function& code_;
  Usage& usage_;
  FunctionTracking& tracking_;
  Dependences dependences_;
  Dependences::Influence data_;
};

}  // namespace

bool carries_taint(const Instruction& instruction) {
  const Opcode opcode = instruction.form->opcode;
  return effect_of(instruction) == Effect::none || (opcode == Opcode::shfl && member_mask(instruction));
}

Tracking plan_tracking(Plan& plan) {
  Tracking tracking;
  Usage& usage = tracking.usage;
  const auto is_kernel = [](const auto& entry) { return entry.second.function.is_kernel; };
  if (plan.reach.uses_function_addresses() || std::ranges::count_if(plan.functions, is_kernel) != 1) {
    usage.obstacle = "it calls functions through pointers";
    usage.anywhere.is_blind = true;
    return tracking;
  }
  usage.pointers.resize(std::ranges::find_if(plan.functions, is_kernel)->second.bounded_parameters.size());
  size_t accesses = 0;
  bool order_varies = false;
  for (auto& [index, function] : plan.functions) {
    FunctionTracker tracker(plan, function, usage, tracking.functions[&function.function]);
    accesses += tracker.run();
    order_varies |= tracker.order_varies();
  }
  const std::string_view name = std::ranges::find_if(plan.functions, is_kernel)->second.function.name;
  if (accesses > most_accesses_in_cub && name.starts_with("_ZN3cub")) usage.obstacle = "it is a large kernel of CUB's";
  if (accesses > most_accesses) usage.obstacle = "it has more than " + std::to_string(most_accesses) + " accesses";
  for (Use* use : {&usage.variables, &usage.anywhere, &usage.shared}) use->varies |= order_varies;
  for (Use& use : usage.pointers) use.varies |= order_varies;
  return tracking;
}

}  // namespace cuwhy::plan
