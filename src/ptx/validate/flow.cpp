#include "ptx/validate/flow.h"

#include <algorithm>
#include <utility>

namespace cuwhy::ptx {
namespace {

bool ends_block(Opcode opcode) {
  return opcode == Opcode::bra || opcode == Opcode::brx || opcode == Opcode::ret || opcode == Opcode::exit ||
         opcode == Opcode::trap;
}

}  // namespace

inline void Flow::add_uses(const Operand& operand) {
  if (operand.kind == Operand::Kind::reg) {
    uses.push_back(&operand);
    register_limit_ = std::max(register_limit_, operand.index + 1);
  }
  for (const Operand& item : operand.items) add_uses(item);
}

void Flow::add_step(const Instruction& instruction, Position position) {
  Step step = {&instruction, position, static_cast<uint32_t>(uses.size())};
  const uint32_t destinations = destination_count(instruction);
  for (const Operand& operand : instruction.operands.first(destinations)) add_uses(operand);
  step.first_read = uses.size();
  for (const Operand& operand : instruction.operands.subspan(destinations)) add_uses(operand);
  if (instruction.guard) add_uses(*instruction.guard);
  step.end = uses.size();
  steps.push_back(step);
  has_barrier |= instruction.form->opcode == Opcode::bar || instruction.form->opcode == Opcode::barrier;
}

bool Flow::build(const Function& function) {
  steps.clear();
  uses.clear();
  has_barrier = false;
  // Growing by steps would touch twice the memory.
  steps.reserve(function.body.size());
  uses.reserve(4 * function.body.size());
  blocks.assign(1, {});
  register_limit_ = 0;
  budget_ = 64 * std::ssize(function.body) + 4096;
  std::vector<uint32_t> block_of_label(function.labels.size());
  const auto start_block = [&] {
    const auto next = static_cast<uint32_t>(steps.size());
    if (blocks.back().first == next) return;
    blocks.back().end = next;
    blocks.push_back({.first = next, .end = next});
  };
  for (const Statement& statement : function.body) {
    if (const auto* instruction = std::get_if<Instruction>(&statement.what)) {
      add_step(*instruction, statement.position);
      if (!ends_block(instruction->form->opcode)) continue;
      start_block();
      blocks.back().falls_in = instruction->guard;
    } else if (const auto* define = std::get_if<DefineLabel>(&statement.what)) {
      start_block();
      block_of_label[define->index] = blocks.size() - 1;
    }
  }
  start_block();
  connect(function, block_of_label);
  return spend(register_limit_ / 2);
}

void Flow::connect(const Function& function, std::span<const uint32_t> block_of_label) {
  edges.clear();
  for (uint32_t i = 0; i + 1 < blocks.size() && spend(0); ++i) {
    blocks[i].first_edge = edges.size();
    const Instruction& last = *steps[blocks[i].end - 1].instruction;
    if (last.form->opcode == Opcode::bra) edges.push_back(block_of_label[last.operands[0].index]);
    if (last.form->opcode == Opcode::brx) {
      for (const Operand& target : function.labels[last.operands[1].index].targets)
        edges.push_back(block_of_label[target.index]);
    }
    if (blocks[i + 1].falls_in) edges.push_back(i + 1);
    blocks[i].end_edge = edges.size();
    spend(successors(i).size());
  }
}

void Flow::rank_blocks() {
  order.clear();
  std::vector<std::pair<uint32_t, uint32_t>> path = {{0, 0}};  // blocks, and how many successors each has tried
  blocks[0].rank = 0;
  while (!path.empty()) {
    auto& [block, tried] = path.back();
    if (tried == successors(block).size()) {
      order.push_back(block);
      path.pop_back();
    } else if (const uint32_t next = successors(block)[tried++]; blocks[next].rank == kNone) {
      blocks[next].rank = 0;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  for (uint32_t rank = 0; rank < order.size(); ++rank) blocks[order[rank]].rank = rank;
}

std::vector<std::vector<uint32_t>> Flow::predecessors() const {
  std::vector<std::vector<uint32_t>> lists(blocks.size());
  for (const uint32_t block : order) {
    for (const uint32_t next : successors(block)) lists[next].push_back(block);
  }
  return lists;
}

bool Flow::trace(const Function& function) {
  if (!build(function)) return false;
  rank_blocks();
  return true;
}

bool Flow::leaves(uint32_t block) const {
  if (successors(block).empty()) return true;
  const Opcode last = steps[blocks[block].end - 1].instruction->form->opcode;
  return last == Opcode::ret || last == Opcode::exit;
}

// By Cooper, Harvey and Kennedy's method.
std::vector<uint32_t> Flow::joins() {
  const auto exit = static_cast<uint32_t>(blocks.size());
  std::vector<std::vector<uint32_t>> before = predecessors();
  before.emplace_back();
  std::ranges::copy_if(order, std::back_inserter(before[exit]), [&](uint32_t block) { return leaves(block); });
  std::vector<uint32_t> number(exit + 1, kNone), postorder;
  for (std::vector<uint32_t> path = {exit}; !path.empty();) {
    std::vector<uint32_t>& untried = before[path.back()];
    if (untried.empty()) {
      number[path.back()] = postorder.size();
      postorder.push_back(path.back());
      path.pop_back();
      continue;
    }
    const uint32_t next = untried.back();
    untried.pop_back();
    if (number[next] != kNone) continue;
    number[next] = 0;
    path.push_back(next);
  }
  std::vector<uint32_t> found(exit + 1, kNone);
  found[exit] = exit;
  while (refine(found, postorder, number) && spend(postorder.size())) continue;
  return spend(0) ? found : std::vector<uint32_t>();
}

bool Flow::refine(std::vector<uint32_t>& joins, std::span<const uint32_t> postorder, std::span<const uint32_t> number) {
  bool changed = false;
  for (size_t i = postorder.size() - 1; i-- > 0;) {
    const uint32_t block = postorder[i];
    uint32_t join = leaves(block) ? blocks.size() : kNone;
    for (uint32_t other : successors(block)) {
      if (joins[other] == kNone) continue;
      if (join == kNone) join = other;
      while (join != other && spend(1)) {
        uint32_t& lower = number[join] < number[other] ? join : other;
        lower = joins[lower];
      }
    }
    changed |= std::exchange(joins[block], join) != join;
  }
  return changed;
}

// LLVM writes nothing for code that it knows is never reached: after a call that does not return, or as the target of
// a branch that is never taken.
void Flow::warn_of_open_end(Context& context) const {
  if (blocks.back().rank == kNone) return;
  const bool runs_off = blocks.back().falls_in && (steps.empty() || blocks[blocks.size() - 2].rank != kNone);
  if (!runs_off && context.is_compiler_output) return;
  if (runs_off && !steps.empty()) {
    const auto is_work = [](const Step& step) { return step.instruction->form->space() != Space::param; };
    const auto last = std::find_if(steps.rbegin(), steps.rend(), is_work);
    if (last != steps.rend() && last->instruction->form->opcode == Opcode::call) return;
  }
  const Function& function = *context.function;
  context.warn("missing-return", context.text.substr(function.end, 1),
               "a path reaches the end of " + quoted(function.name) + " without `ret`", "add `ret;`");
}

void Flow::warn(Context& context) {
  const Function& function = *context.function;
  if (!trace(function)) return;
  write_counts.assign(register_limit_, 0);
  const auto count_write = [&](const Operand& written) {
    if (written.kind == Operand::Kind::reg && written.index < register_limit_)
      write_counts[written.index] = write_counts[written.index] ? 2 : 1;
  };
  std::ranges::for_each(function.parameters, count_write);
  for (const Step& step : steps) {
    for (const Operand* written : writes(step)) count_write(*written);
  }
  warn_of_open_end(context);
  warn_of_unset_registers(context, *this);
  trace_values(context, *this);
  warn_of_divergent_barriers(context, *this);
}

}  // namespace cuwhy::ptx
