#include "plan/formulas.h"

#include <algorithm>
#include <set>
#include <utility>

#include "plan/flow_graph.h"
#include "plan/formula_graph.h"
#include "plan/plan.h"

namespace cuwhy::plan {
namespace {

using NodeIndex = Formulas::NodeIndex;
using Op = Formulas::Op;
using ptx::Opcode;
using ptx::Space;
constexpr NodeIndex unknown = Formulas::unknown;

// Past these, a kernel's accesses are listed with their bases alone.
constexpr size_t most_statements = 30000, most_tracked_values = 4 << 20;

bool is_private(Space space) { return space == Space::local || space == Space::constant; }

// What the functions that a kernel calls may do.
struct Callees {
  bool access_memory = false, end_threads = false;
  std::set<uint32_t> seen;

  void add(const ptx::Module& module, const ptx::Instruction& call) {
    const Call parts = parts_of_call(call);
    if (!parts.is_direct()) {
      access_memory = end_threads = true;
      return;
    }
    if (!seen.insert(parts.target->index).second) return;
    const ptx::Function& callee = module.functions[parts.target->index];
    // The slow paths of the math library touch only its tables and the caller's local variables.
    if (callee.name.starts_with("__internal_")) return;
    access_memory |= !callee.has_body && callee.name != "vprintf" && callee.name != "__assertfail";
    for_each_instruction(callee, [&](StatementIndex, const ptx::Instruction& instruction) {
      if (instruction.form->opcode == Opcode::call) add(module, instruction);
      end_threads |= instruction.form->opcode == Opcode::exit;
      access_memory |= has_untested_access(callee, instruction) ||
                       !std::ranges::all_of(accesses_of(callee, instruction), is_private, &Access::space);
    });
  }
};

std::optional<Formulas::Base> base_for(const Origin& origin) {
  using Kind = Formulas::Base::Kind;
  if (origin.kind == Origin::Kind::parameter)
    return Formulas::Base{Kind::argument, origin.index, static_cast<uint32_t>(origin.offset)};
  if (origin.kind != Origin::Kind::variable) return std::nullopt;
  const Kind kind = is_dynamic_shared(*origin.variable)       ? Kind::dynamic_shared
                    : origin.variable->space == Space::shared ? Kind::shared_variable
                                                              : Kind::global_variable;
  return Formulas::Base{kind, 0, 0, std::string(origin.variable->name)};
}

bool is_atomic(const ptx::Instruction& instruction) {
  return effect_of(instruction) == ptx::Effect::atomic ||
         std::ranges::any_of(std::array{".volatile", ".relaxed", ".acquire", ".release", ".mmio"},
                             [&](const char* word) { return instruction.form->has(word); });
}

// Gives what `formulas.accesses` was made from.
std::vector<Access> list_accesses(const ptx::Module& module, const ptx::Function& kernel, FormulaGraph& graph,
                                  Formulas& formulas) {
  const FrameLayouts no_frames;
  Origins origins(module, kernel, no_frames);
  std::vector<Access> listed;
  for_each_instruction(kernel, [&](StatementIndex at, const ptx::Instruction& instruction) {
    formulas.omits_accesses |= has_untested_access(kernel, instruction);
    for (const Access& access : accesses_of(kernel, instruction)) {
      const Source source = origins.source_of(access);
      const Origin* origin = origins.is_doubtful(source) ? nullptr : origins.fixed_origin(source);
      if (is_private(access.space) || (origin && origin->variable && is_private(origin->variable->space))) continue;
      Formulas::Access entry = {at,           access.space,           access.direction,
                                access.width, is_atomic(instruction), graph.line_of(at)};
      if (const std::optional<Formulas::Base> base = origin ? base_for(*origin) : std::nullopt) {
        entry.base = position_in(formulas.bases, *base);
        entry.space = base->kind >= Formulas::Base::Kind::shared_variable ? Space::shared : Space::global;
      }
      formulas.accesses.push_back(entry);
      listed.push_back(access);
    }
  });
  return listed;
}

// The conditions under which blocks run, counted from the start of a trip of their loop. Each branch splits a path in
// two, and where both halves meet again they give the whole.
class Paths {
 public:
  using Index = uint32_t;
  explicit Paths(FormulaGraph& graph) : graph_(graph) {}

  NodeIndex condition(Index path) const { return paths_[path].condition; }
  Index start(NodeIndex condition) { return add({condition}); }

  // The half where `condition` holds; the other half follows it.
  Index split(Index whole, NodeIndex condition) {
    const Index half = paths_.size();
    add({graph_.both(this->condition(whole), condition), whole, half + 1});
    add({graph_.both(this->condition(whole), graph_.negation(condition)), whole, half});
    return half;
  }

  Index join(std::vector<Index> pending) {
    std::ranges::sort(pending);
    pending.erase(std::ranges::unique(pending).begin(), pending.end());
    if (pending.size() == 1) return pending[0];
    std::set<Index> parts;
    while (!pending.empty()) {
      const Index index = pending.back();
      const Path& path = paths_[index];
      pending.pop_back();
      if (!path.parts.empty()) {
        pending.insert(pending.end(), path.parts.begin(), path.parts.end());
      } else if (path.other_half && parts.erase(*path.other_half) != 0) {
        pending.push_back(path.whole);
      } else {
        parts.insert(index);
      }
    }
    if (parts.size() == 1) return *parts.begin();
    NodeIndex any = condition(*parts.begin());
    for (auto part = std::next(parts.begin()); part != parts.end(); ++part)
      any = graph_.binary(Op::any, 1, any, condition(*part));
    return add({.condition = any, .parts = {parts.begin(), parts.end()}});
  }

 private:
  struct Path {
    NodeIndex condition = unknown;
    Index whole = 0;
    std::optional<Index> other_half;
    std::vector<Index> parts;
  };
  Index add(Path path) {
    paths_.push_back(std::move(path));
    return paths_.size() - 1;
  }

  FormulaGraph& graph_;
  std::vector<Path> paths_;
};

// Runs the kernel once on symbols, block by block.
class Tracer {
 public:
  Tracer(const ptx::Function& kernel, const FlowGraph& flow, FormulaGraph& graph, Formulas& formulas,
         std::span<const Access> accesses)
      : kernel_(kernel), flow_(flow), graph_(graph), formulas_(formulas), accesses_(accesses), paths_(graph) {
    const std::vector<const ptx::Instruction*> definitions = sole_definitions(kernel);
    registers_.resize(definitions.size());
    for_each_instruction(kernel, [&](StatementIndex, const ptx::Instruction& instruction) {
      for (const Register reg : registers_written(instruction)) {
        if ((definitions[reg] && !instruction.guard) || registers_[reg].slot || graph.bits_of(reg) == 0) continue;
        registers_[reg].slot = reassigned_.size();
        reassigned_.push_back(reg);
      }
    });
  }

  void run(NodeIndex at_start) {
    if (reassigned_.size() * flow_.blocks.size() > most_tracked_values) return;
    at_start_ = at_start;
    arrivals_.resize(flow_.blocks.size());
    arrivals_[0].push_back({paths_.start(graph_.always()), graph_.always(), Values(reassigned_.size(), unknown)});
    for (block_ = 0; block_ < flow_.blocks.size(); block_++) {
      const FlowGraph::Block& block = flow_.blocks[block_];
      here_ = merged(std::exchange(arrivals_[block_], {}));
      if (block.loop >= 0 && flow_.loops[block.loop].header == block_) enter_loop(block.loop);
      for (StatementIndex at = block.begin; at < block.end; at++)
        if (const ptx::Instruction* instruction = instruction_in(kernel_.body[at])) execute(at, *instruction);
      const Paths::Index taken = block.condition ? paths_.split(here_.path, predicate(block.condition)) : here_.path;
      go_to(block.taken, taken);
      if (block.condition) go_to(block.fallen, taken + 1);
    }
    for (size_t loop = 0; loop < loops_.size(); loop++) close_loop(loop);
  }

 private:
  using Values = std::vector<NodeIndex>;  // of the registers that are written more than once
  struct Arrival {
    Paths::Index path = 0;
    NodeIndex condition = unknown;  // tells it from the others at its block
    Values values;
  };
  struct Held {
    std::optional<uint32_t> slot;
    NodeIndex value = unknown;  // without a slot
    uint32_t block = 0;
  };
  struct OpenLoop {
    Arrival entry;
    Values on_trip;  // placeholders for the registers that the loop writes
    NodeIndex runs = unknown;
    bool has_one_exit = false;
    std::vector<Arrival> back;
  };

  NodeIndex value_of(Register reg) {
    const Held& held = registers_[reg];
    if (held.slot) return here_.values[*held.slot];
    if (held.value == unknown || !flow_.dominates(held.block, block_)) return unknown;
    NodeIndex value = held.value;
    for (int32_t loop = flow_.blocks[held.block].loop; !flow_.is_in_loop(block_, loop); loop = flow_.loops[loop].parent)
      value = graph_.after(loop, value);
    return value;
  }

  NodeIndex predicate(const ptx::Operand* operand) {
    return operand ? graph_.operand(*operand, 1, value_of_) : graph_.always();
  }

  NodeIndex runs_within(int32_t loop) {
    return graph_.both(loop < 0 ? at_start_ : loops_[loop].runs, paths_.condition(here_.path));
  }

  Arrival merged(std::vector<Arrival> arrivals) {
    std::vector<Paths::Index> paths(arrivals.size());
    std::ranges::transform(arrivals, paths.begin(), &Arrival::path);
    Arrival all = {paths_.join(paths), unknown, arrivals[0].values};
    for (size_t slot = 0; slot < all.values.size(); slot++) {
      if (std::ranges::all_of(arrivals, [&](const Arrival& one) { return one.values[slot] == all.values[slot]; }))
        continue;
      const uint8_t bits = graph_.bits_of(reassigned_[slot]);
      for (const Arrival& one : arrivals) {
        const NodeIndex value = graph_.binary(Op::when, bits, one.condition, one.values[slot]);
        all.values[slot] = &one == arrivals.data() ? value : graph_.binary(Op::either, bits, all.values[slot], value);
      }
    }
    return all;
  }

  void enter_loop(int32_t index) {
    const FlowGraph::Loop& loop = flow_.loops[index];
    const NodeIndex entered = runs_within(loop.parent);
    formulas_.loops.push_back({loop.parent, entered});
    OpenLoop open = {here_, Values(reassigned_.size(), unknown),
                     graph_.both(entered, graph_.make({Op::within, 1, false, unknown, unknown, index}))};
    std::set<uint32_t> exits;
    for (const uint32_t member : loop.blocks) {
      const FlowGraph::Block& block = flow_.blocks[member];
      if (!flow_.is_in_loop(block.taken, index)) exits.insert(block.taken);
      if (block.condition && !flow_.is_in_loop(block.fallen, index)) exits.insert(block.fallen);
      for (StatementIndex at = block.begin; at < block.end; at++) {
        const ptx::Instruction* instruction = instruction_in(kernel_.body[at]);
        for (const Register reg : instruction ? registers_written(*instruction) : std::vector<Register>())
          if (const auto slot = registers_[reg].slot; slot && open.on_trip[*slot] == unknown)
            here_.values[*slot] = open.on_trip[*slot] = graph_.placeholder(graph_.bits_of(reg));
      }
    }
    open.has_one_exit = exits.size() == 1;
    loops_.push_back(std::move(open));
    here_.path = paths_.start(graph_.always());
  }

  void close_loop(int32_t index) {
    OpenLoop& loop = loops_[index];
    const Arrival next = merged(std::move(loop.back));
    formulas_.loops[index].repeats = paths_.condition(next.path);
    for (size_t slot = 0; slot < loop.on_trip.size(); slot++)
      if (loop.on_trip[slot] != unknown)
        graph_.resolve_induction(loop.on_trip[slot], index, loop.entry.values[slot], next.values[slot]);
  }

  void go_to(uint32_t target, Paths::Index path) {
    if (target == FlowGraph::nowhere) return;
    Arrival arrival = {path, paths_.condition(path), here_.values};
    int32_t loop = flow_.blocks[block_].loop;
    for (; !flow_.is_in_loop(target, loop); loop = flow_.loops[loop].parent) {
      const OpenLoop& left = loops_[loop];
      arrival.condition = graph_.both(paths_.condition(left.entry.path), graph_.after(loop, arrival.condition));
      arrival.path = left.has_one_exit ? left.entry.path : paths_.start(arrival.condition);
      for (size_t slot = 0; slot < left.on_trip.size(); slot++)
        if (left.on_trip[slot] != unknown) arrival.values[slot] = graph_.after(loop, arrival.values[slot]);
    }
    (target <= block_ ? loops_[loop].back : arrivals_[target]).push_back(std::move(arrival));
  }

  void describe(Formulas::Access& entry, const Access& access, NodeIndex guard) {
    entry.loop = flow_.blocks[block_].loop;
    entry.runs = graph_.both(runs_within(entry.loop), guard);
    // These touch less than their width, or not in every thread.
    if (access.skip_if || access.actual_width || access.warp_lanes != 0) entry.runs = graph_.both(entry.runs, unknown);
    if (entry.base < 0 || access.stride) return;
    const uint8_t bits = is_register(*access.base) ? graph_.bits_of(access.base->index) : 64;
    entry.address = graph_.binary(Op::add, bits, graph_.operand(*access.base, bits, value_of_),
                                  graph_.constant(access.offset, bits));
  }

  void execute(StatementIndex at, const ptx::Instruction& instruction) {
    const NodeIndex guard = predicate(instruction.guard);
    for (Formulas::Access& entry : std::ranges::equal_range(formulas_.accesses, at, {}, &Formulas::Access::statement))
      describe(entry, accesses_[&entry - formulas_.accesses.data()], guard);
    for (const auto& [reg, value] : graph_.results(at, value_of_)) {
      Held& held = registers_[reg];
      if (!held.slot) {
        held = {std::nullopt, value, block_};
      } else {
        NodeIndex& current = here_.values[*held.slot];
        current = instruction.guard ? graph_.choice(guard, value, current) : value;
      }
    }
  }

  const ptx::Function& kernel_;
  const FlowGraph& flow_;
  FormulaGraph& graph_;
  Formulas& formulas_;
  std::span<const Access> accesses_;
  Paths paths_;
  const FormulaGraph::ValueOf value_of_ = [this](Register reg) { return value_of(reg); };

  std::vector<Held> registers_;
  std::vector<Register> reassigned_;
  std::vector<std::vector<Arrival>> arrivals_;
  std::vector<OpenLoop> loops_;
  NodeIndex at_start_ = unknown;
  uint32_t block_ = 0;
  Arrival here_;
};

}  // namespace

Formulas derive_formulas(const ptx::Module& module, const ptx::Function& kernel) {
  Formulas formulas = {.is_empty = true};
  Callees callees;
  for_each_instruction(kernel, [&](StatementIndex, const ptx::Instruction& instruction) {
    const ptx::Form& form = *instruction.form;
    if (form.opcode == Opcode::call) callees.add(module, instruction);
    formulas.is_empty &= form.opcode == Opcode::ret || form.opcode == Opcode::exit || form.opcode == Opcode::bra ||
                         form.opcode == Opcode::bar || form.opcode == Opcode::ld ||
                         effect_of(instruction) == ptx::Effect::none;
  });
  formulas.omits_accesses = callees.access_memory;
  FormulaGraph graph(module, kernel, formulas);
  const std::vector<Access> accesses = list_accesses(module, kernel, graph, formulas);
  if (const auto flow = kernel.body.size() <= most_statements ? flow_graph_of(kernel) : std::nullopt)
    Tracer(kernel, *flow, graph, formulas, accesses).run(callees.end_threads ? unknown : graph.always());
  graph.prune();
  return formulas;
}

}  // namespace cuwhy::plan
