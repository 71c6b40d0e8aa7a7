#include "plan/loops.h"

#include <algorithm>
#include <set>

namespace cuwhy::plan {
namespace {

using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;

// How a value changes from trip to trip.
struct Value {
  enum class Kind { invariant, affine, irregular };
  Kind kind = Kind::invariant;
  std::optional<Register> start;  // it is this register, as the trip found it, plus something invariant
  std::optional<int64_t> added;   // that something, if it is a constant
  bool narrow = false;            // a changing 32-bit value went into it

  bool is_invariant() const { return kind == Kind::invariant; }
};
constexpr Value irregular = {Value::Kind::irregular};

class LoopReader {
 public:
  LoopReader(const ptx::Function& function, const Origins& origins, std::span<const CheckedAccess> accesses, Span body)
      : function_(function), origins_(origins), accesses_(accesses), body_(body) {}

  std::optional<Loop> read(uint32_t label) {
    loop_.label = label;
    if (!read_branches()) return std::nullopt;
    find_inductions();
    find_tests();
    if (loop_.tests.empty() || !loop_.counter) return std::nullopt;
    find_arithmetic();
    return std::move(loop_);
  }

 private:
  template <class Visit>
  void for_each_in_body(Visit visit) const {
    for (StatementIndex at = body_.begin; at < body_.end; at++)
      if (const Instruction* instruction = instruction_in(function_.body[at])) visit(at, *instruction);
  }

  const Instruction* take_branch() {
    while (loop_.end < function_.body.size() && std::holds_alternative<const ptx::Loc*>(function_.body[loop_.end].what))
      loop_.end++;
    const Instruction* branch =
        loop_.end < function_.body.size() ? instruction_in(function_.body[loop_.end++]) : nullptr;
    return branch && branch->form->opcode == Opcode::bra ? branch : nullptr;
  }

  // `@p bra start`, or `@p bra out; bra start`.
  bool read_branches() {
    loop_.end = body_.end;
    const Instruction* branch = take_branch();
    if (!branch || !branch->guard) return false;
    loop_.repeats = *branch->guard;
    if (branch->operands[0].index == loop_.label) return true;
    loop_.repeats.inverted = !loop_.repeats.inverted;
    loop_.exit_label = branch->operands[0].index;
    const Instruction* back = take_branch();
    return back && !back->guard && back->operands[0].index == loop_.label;
  }

  Value value_of(const Operand& operand) const {
    Value value;
    for_each_part(operand, [&](const Operand& part) {
      const auto found = is_register(part) ? values_.find(part.index) : values_.end();
      if (found != values_.end() && !found->second.is_invariant())
        value = &part == &operand ? found->second : irregular;
    });
    return value;
  }

  static Value shifted(Value value, const Operand& by, int64_t sign) {
    value.added = value.added && is_integer(by) ? std::optional(*value.added + sign * by.value) : std::nullopt;
    return value;
  }

  Value result_of(const Instruction& instruction) const {
    if (!is_pure(instruction) || instruction.guard) return irregular;
    const ptx::Form& form = *instruction.form;
    std::vector<Value> in;
    for (const Operand& operand : instruction.operands.subspan(1)) in.push_back(value_of(operand));
    if (std::ranges::all_of(in, &Value::is_invariant)) return {};
    if (std::ranges::count(in, Value::Kind::irregular, &Value::kind) != 0 || !is_register(instruction.operands[0]) ||
        form.has(".hi") || form.has(".sat") ||
        std::ranges::any_of(form.types, [](ptx::Type type) { return address_bits(type) == 0; }))
      return irregular;

    const Value affine = {.kind = Value::Kind::affine,
                          .narrow = std::ranges::any_of(in, &Value::narrow) ||
                                    address_bits(function_, instruction.operands[0].index) != 64};
    switch (form.opcode) {
      case Opcode::mov: return in[0];
      case Opcode::add:
        if (in[0].is_invariant()) return shifted(in[1], instruction.operands[1], 1);
        return in[1].is_invariant() ? shifted(in[0], instruction.operands[2], 1) : affine;
      case Opcode::sub: return in[1].is_invariant() ? shifted(in[0], instruction.operands[2], -1) : affine;
      case Opcode::cvt:
      case Opcode::cvta:
      case Opcode::neg: return affine;
      case Opcode::mul:
      case Opcode::mad: return in[0].is_invariant() || in[1].is_invariant() ? affine : irregular;
      case Opcode::shl: return in[1].is_invariant() ? affine : irregular;
      default: return irregular;
    }
  }

  void execute(StatementIndex at, const Instruction& instruction) {
    const std::vector<Register> written = registers_written(instruction);
    const Value result = written.empty() ? irregular : result_of(instruction);
    for (const Derivation& derivation : origins_.required_derivations(at)) {
      const bool copies = derivation.kind == Derivation::Kind::copy && !instruction.guard;
      bounds_[derivation.target] = copies ? bounds_at_start(derivation.a) : Source{};
    }
    for (const Register reg : written) values_[reg] = result;
  }

  // The same bounds, by the name that they had when the trip began; none if they were found since.
  Source bounds_at_start(Source source) const {
    if (source.kind != Source::Kind::carried) return origins_.fixed_origin(source) ? source : Source{};
    const auto changed = bounds_.find(source.index);
    return changed == bounds_.end() ? source : changed->second;
  }

  Value as_induction(Register reg) const { return {Value::Kind::affine, reg, 0, address_bits(function_, reg) != 64}; }

  void find_inductions() {
    for_each_in_body([&](StatementIndex, const Instruction& instruction) {
      for (const Register reg : registers_written(instruction))
        values_[reg] = address_bits(function_, reg) != 0 ? as_induction(reg) : irregular;
    });
    for_each_in_body([&](StatementIndex at, const Instruction& instruction) { execute(at, instruction); });
    for (auto& [reg, value] : values_) {
      const bool is_induction = value.start == reg;
      if (is_induction) loop_.inductions.push_back(reg);
      if (is_induction && value.added) steps_[reg] = *value.added;
      value = is_induction ? as_induction(reg) : irregular;
    }
    for (const auto& [reg, source] : bounds_)
      if (source != Source{Source::Kind::carried, reg}) changing_bounds_.insert(reg);
    bounds_.clear();
  }

  void read_condition(StatementIndex at, const Instruction& compare) {
    loop_.counter = nullptr;
    const ptx::Form& form = *compare.form;
    if (form.opcode != Opcode::setp || compare.guard || compare.operands.size() != 3 ||
        !is_register(compare.operands[0]) || address_bits(form.type()) == 0)
      return;
    const size_t changing = value_of(compare.operands[1]).is_invariant() ? 2 : 1;
    const Value counter = value_of(compare.operands[changing]);
    const auto step = counter.start ? steps_.find(*counter.start) : steps_.end();
    if (step == steps_.end() || step->second == 0 || !value_of(compare.operands[3 - changing]).is_invariant()) return;
    const bool holds_when_equal =
        form.has(".eq") || form.has(".le") || form.has(".ge") || form.has(".ls") || form.has(".hs");
    loop_.condition = at;
    loop_.counter = &compare.operands[changing];
    loop_.limit = &compare.operands[3 - changing];
    loop_.step = step->second;
    loop_.rounding = std::abs(loop_.step) - (holds_when_equal != loop_.repeats.inverted ? 0 : 1);
  }

  void find_tests() {
    Grouping grouping(function_, accesses_);
    std::vector<Test> tests;
    for_each_in_body([&](StatementIndex at, const Instruction& instruction) {
      for (auto [index, end] = accesses_in(accesses_, {at, at + 1}); index < end; index++) {
        const CheckedAccess& access = accesses_[index];
        if (instruction.guard || access.actual_width || access.skip_if || !access.base || !is_register(*access.base))
          continue;
        const Value address = value_of(*access.base);
        const Source source = bounds_at_start(access.source);
        if (address.kind == Value::Kind::irregular || !source ||
            (source.kind == Source::Kind::carried && changing_bounds_.contains(source.index)))
          continue;
        grouping.add(index, tests);
        loop_.tests.resize(tests.size(), {.source = source, .may_wrap = address.narrow});
        loop_.hoisted_accesses.push_back(index);
      }
      if (std::ranges::count(registers_written(instruction), loop_.repeats.index) != 0) read_condition(at, instruction);
      grouping.pass(instruction);
      execute(at, instruction);
    });
    for (size_t index = 0; index < tests.size(); index++) loop_.tests[index].test = tests[index];
  }

  void find_arithmetic() {
    std::set<Register> needed(loop_.inductions.begin(), loop_.inductions.end());
    needed.insert(loop_.repeats.index);
    for (StatementIndex at = body_.end; at-- > body_.begin;) {
      const Instruction* instruction = instruction_in(function_.body[at]);
      if (!instruction) continue;
      size_t provides = 0;
      for (const Register reg : registers_written(*instruction)) provides += needed.erase(reg);
      if (provides != 0) {
        loop_.arithmetic.push_back(at);
        for (const Register reg : registers_read(*instruction)) needed.insert(reg);
      }
      for (const HoistedTest& hoisted : loop_.tests)
        if (accesses_[hoisted.test.lead].statement == at) needed.insert(accesses_[hoisted.test.lead].base->index);
    }
    std::ranges::reverse(loop_.arithmetic);
  }

  const ptx::Function& function_;
  const Origins& origins_;
  std::span<const CheckedAccess> accesses_;
  Span body_;
  Loop loop_;
  std::map<Register, Value> values_;  // of the registers that the loop writes
  std::map<Register, Source> bounds_;
  std::map<Register, int64_t> steps_;
  std::set<Register> changing_bounds_;
};

}  // namespace

std::optional<Loop> plan_loop(const ptx::Function& function, const Origins& origins,
                              std::span<const CheckedAccess> accesses, uint32_t label, Span body) {
  return LoopReader(function, origins, accesses, body).read(label);
}

}  // namespace cuwhy::plan
