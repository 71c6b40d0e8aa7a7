#include "plan/schedule.h"

#include <algorithm>
#include <unordered_map>

namespace cuwhy::plan {

using ptx::Effect;
using ptx::Instruction;
using ptx::Operand;

namespace {

// Each test keeps an address in registers from the head of its phase on.
constexpr size_t most_tests_in_a_phase = 16;

bool reads_own_parameter(const ptx::Function& function, const Instruction& instruction) {
  if (instruction.form->opcode != ptx::Opcode::ld || instruction.operands[1].items.empty()) return false;
  const Operand& base = instruction.operands[1].items[0];
  return is_register(base) || std::ranges::any_of(function.parameters, [&](const Operand& parameter) {
           return parameter.kind == base.kind && parameter.index == base.index;
         });
}

bool is_plain_load(const Instruction& instruction) {
  const ptx::Form& form = *instruction.form;
  return effect_of(instruction) == Effect::load && !form.has(".volatile") && !form.has(".acquire") &&
         !form.has(".relaxed") && !form.has(".mmio");
}

// Slot 2k is the head of phase k, and slot 2k + 1 its body.
class Scheduler {
 public:
  Scheduler(const ptx::Function& function, std::span<const CheckedAccess> accesses)
      : accesses_(accesses), grouping_(function, accesses) {}

  void add(StatementIndex at, const Instruction& instruction, std::span<const uint32_t> tested) {
    Node node = {.step = {at}};
    for (const uint32_t access : tested) note_test_inputs(node, instruction, accesses_[access]);
    order_registers(node, registers_read(instruction), registers_written(instruction));
    if (!is_pure(instruction)) order_memory(node, is_plain_load(instruction));
    node.earliest = earliest_for(node);
    node.slot = std::max(node.earliest, floor_) | 1;
    if (!tested.empty()) test(node, tested);
    if (!is_pure(instruction)) node.earliest = node.slot;
    grouping_.pass(instruction);
    nodes_.push_back(std::move(node));
  }

  void add_lookup(StatementIndex at, const Instruction& instruction) {
    Node node = {.step = {at, true}};
    std::vector<Register> read = registers_written(instruction);
    if (instruction.guard) read.push_back(instruction.guard->index);
    order_registers(node, read, registers_written(instruction));
    node.slot = node.earliest = (earliest_for(node) + 1) & ~1U;
    nodes_.push_back(std::move(node));
  }

  std::vector<Phase> finish() {
    // Arithmetic stays where it was written unless a test needs it sooner.
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (const uint32_t before : node->after) nodes_[before].slot = std::min(nodes_[before].slot, node->slot);
      for (const uint32_t input : node->test_inputs) nodes_[input].slot = std::min(nodes_[input].slot, node->slot - 1);
    }
    for (const Node& node : nodes_)
      (node.slot % 2 == 0 ? phase_at(node.slot).head : phase_at(node.slot).body).push_back(node.step);
    return std::move(phases_);
  }

 private:
  struct Node {
    Step step;
    std::vector<uint32_t> after, test_inputs;
    uint32_t earliest = 0, slot = 0;
  };
  struct Uses {
    std::optional<uint32_t> writer;
    std::vector<uint32_t> readers;
  };

  Phase& phase_at(uint32_t slot) {
    phases_.resize(std::max<size_t>(phases_.size(), slot / 2 + 1));
    return phases_[slot / 2];
  }

  void note_test_inputs(Node& node, const Instruction& instruction, const CheckedAccess& access) {
    for (const Operand* input : {access.base, access.actual_width, access.skip_if, instruction.guard})
      if (input && is_register(*input) && uses_[input->index].writer)
        node.test_inputs.push_back(*uses_[input->index].writer);
  }

  void order(Node& node, Uses& uses, bool writes) {
    if (uses.writer) node.after.push_back(*uses.writer);
    if (!writes) {
      uses.readers.push_back(nodes_.size());
      return;
    }
    node.after.insert(node.after.end(), uses.readers.begin(), uses.readers.end());
    uses = {static_cast<uint32_t>(nodes_.size())};
  }

  void order_registers(Node& node, const std::vector<Register>& read, const std::vector<Register>& written) {
    for (const Register reg : read) order(node, uses_[reg], false);
    for (const Register reg : written) order(node, uses_[reg], true);
    std::erase(node.after, nodes_.size());
  }

  void order_memory(Node& node, bool only_reads) { order(node, memory_, !only_reads); }

  uint32_t earliest_for(const Node& node) const {
    uint32_t earliest = 0;
    for (const uint32_t before : node.after) earliest = std::max(earliest, nodes_[before].earliest);
    for (const uint32_t input : node.test_inputs) earliest = std::max(earliest, nodes_[input].earliest + 1);
    return earliest;
  }

  void test(const Node& node, std::span<const uint32_t> tested) {
    std::vector<Test>& tests = phase_at(node.slot).tests;
    for (const uint32_t access : tested) grouping_.add(access, tests);
    if (tests.size() >= most_tests_in_a_phase) floor_ = node.slot + 1;
  }

  std::span<const CheckedAccess> accesses_;
  Grouping grouping_;
  std::vector<Node> nodes_;
  std::unordered_map<Register, Uses> uses_;
  Uses memory_;
  std::vector<Phase> phases_;
  uint32_t floor_ = 0;
};

// Makes `test` vouch for the alignment of `access` too, if one remainder can tell both.
bool absorb_alignment(Test& test, const CheckedAccess& access) {
  if (access.aligned) return true;
  if ((access.offset - test.aligned_offset) % std::min(test.alignment, access.alignment) != 0) return false;
  if (access.alignment > test.alignment) {
    test.alignment = access.alignment;
    test.aligned_offset = access.offset;
  }
  return true;
}

}  // namespace

bool is_pure(const Instruction& instruction) {
  return effect_of(instruction) == Effect::none ||
         (instruction.form->opcode == ptx::Opcode::ld && instruction.form->space() == ptx::Space::param);
}

bool is_movable(const ptx::Function& function, const ptx::Statement& statement) {
  const Instruction* instruction = instruction_in(statement);
  if (!instruction)
    return std::holds_alternative<const ptx::Loc*>(statement.what) ||
           std::holds_alternative<ptx::DeclareRegisters>(statement.what) ||
           std::holds_alternative<ptx::OpenScope>(statement.what) ||
           std::holds_alternative<ptx::CloseScope>(statement.what);
  // Passing arguments and results must stay beside the call.
  if (instruction->form->space() == ptx::Space::param && effect_of(*instruction) != Effect::none)
    return reads_own_parameter(function, *instruction);
  const std::vector<Access> accesses = accesses_of(function, *instruction);
  return effect_of(*instruction) == Effect::none || (!accesses.empty() && accesses[0].warp_lanes == 0);
}

std::pair<uint32_t, uint32_t> accesses_in(std::span<const CheckedAccess> accesses, Span span) {
  const auto index_of = [&](StatementIndex at) {
    return std::ranges::lower_bound(accesses, at, {}, &CheckedAccess::statement) - accesses.begin();
  };
  return {index_of(span.begin), index_of(span.end)};
}

int64_t Grouping::version_of(const Operand* operand) {
  if (!operand) return 0;
  const int64_t name =
      (static_cast<int64_t>(operand->index) << 8) + (static_cast<int64_t>(operand->kind) << 1) + operand->inverted + 1;
  return is_register(*operand) ? name + (static_cast<int64_t>(writes_[operand->index]) << 40) : name;
}

void Grouping::add(uint32_t index, std::vector<Test>& tests) {
  const CheckedAccess& access = accesses_[index];
  const bool stands_alone = access.actual_width || access.skip_if || (access.base && access.base->value != 0);
  const Key key =
      keys_[index] = {stands_alone ? &access : nullptr, version_of(access.base),
                      version_of(instruction_in(function_.body[access.statement])->guard), access.space, access.source};
  const int64_t end = access.offset + access.width;
  for (Test& test : tests) {
    if (keys_[test.lead] != key || !absorb_alignment(test, access)) continue;
    test.begin = std::min(test.begin, access.offset);
    test.end = std::max(test.end, end);
    return;
  }
  absorb_alignment(tests.emplace_back(Test{index, access.offset, end}), access);
}

void Grouping::pass(const Instruction& instruction) {
  for (const Register reg : registers_written(instruction)) writes_[reg]++;
}

std::vector<Phase> schedule(const ptx::Function& function, const Origins& origins,
                            std::span<const CheckedAccess> accesses, Span span,
                            std::span<const uint32_t> tested_elsewhere) {
  Scheduler scheduler(function, accesses);
  for (StatementIndex at = span.begin; at < span.end; at++) {
    const Instruction* instruction = instruction_in(function.body[at]);
    if (!instruction) continue;
    std::vector<uint32_t> tested;
    for (auto [access, end] = accesses_in(accesses, {at, at + 1}); access < end; access++)
      if (!std::ranges::binary_search(tested_elsewhere, access)) tested.push_back(access);
    scheduler.add(at, *instruction, tested);
    if (std::ranges::any_of(origins.required_derivations(at),
                            [&](const Derivation& derivation) { return origins.looks_up(derivation); }))
      scheduler.add_lookup(at, *instruction);
  }
  return scheduler.finish();
}

}  // namespace cuwhy::plan
