// Follows addresses and thread indices through registers, and warns of accesses that they show to be wrong.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/validate/flow.h"
#include "support/text.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;
using Spread = Flow::Spread;

struct Value {
  const Variable* variable = nullptr;  // that it points into
  int32_t offset = 0;                  // from the start of that, or from a kernel's argument
  uint32_t block = Flow::kNone;        // where it was written
  Space space = Space::reg;            // what it points into; `reg` if it is not known to be an address
  bool is_generic = false;
  bool has_offset = false;
  Spread spread = Spread::unknown;
};

Space plain(Space space) { return space == Space::shared_cluster ? Space::shared : space; }

class Tracer {
 public:
  Tracer(Context& context, Flow& flow) : context_(context), flow_(flow), values_(flow.write_counts.size()) {}

  void run() {
    flow_.guards.assign(flow_.steps.size(), Spread::unknown);
    for (const uint32_t block : flow_.order) {
      block_ = block;
      for (uint32_t i = flow_.blocks[block].first; i < flow_.blocks[block].end; ++i) {
        const Flow::Step& step = flow_.steps[i];
        const Instruction& instruction = *step.instruction;
        if (instruction.guard) flow_.guards[i] = value_of(*instruction.guard).spread;
        check_access(instruction, step.position);
        const std::span<const Operand* const> written = flow_.writes(step);
        if (written.empty()) continue;
        const bool is_whole = instruction.operands[0].kind == Kind::reg && !instruction.guard;
        Value result = is_whole ? result_of(instruction) : Value();
        result.block = block;
        for (const Operand* destination : written) values_[destination->index] = result;
      }
    }
  }

 private:
  Value value_of(const Operand& operand) const {
    if (operand.kind == Kind::reg) {
      const Value& value = values_[operand.index];
      const bool holds = flow_.write_counts[operand.index] == 1 || (value.block == block_ && !operand.has_selector);
      return holds && !operand.has_offset ? value : Value();
    }
    if (operand.is_literal()) return {.spread = Spread::constant};
    if (operand.kind == Kind::special) {
      return {.spread =
                  operand.name == "%tid.x" || operand.name == "%laneid" ? Spread::by_thread_alone : Spread::unknown};
    }
    const Variable* const variable = context_.variable_of(operand);
    if (!variable) return {};
    return moved({.variable = variable, .space = variable->space, .has_offset = operand.items.empty()}, operand.value);
  }

  static Value moved(Value address, int64_t bytes) {
    address.has_offset &= !__builtin_add_overflow(address.offset, bytes, &address.offset);
    return address;
  }

  Spread spread_of(const Instruction& instruction) const {
    int varying = 0;
    bool is_known = true;
    for (const Operand& source : instruction.operands.subspan(1)) {
      const Spread spread = value_of(source).spread;
      varying += spread >= Spread::by_thread_alone;
      is_known &= spread == Spread::constant || spread == Spread::by_thread_alone;
    }
    if (varying > 1 && instruction.form->opcode == Opcode::sub) return Spread::unknown;  // they may cancel
    return varying    ? (is_known ? Spread::by_thread_alone : Spread::by_thread)
           : is_known ? Spread::constant
                      : Spread::unknown;
  }

  Value sum(const Instruction& instruction) const {
    Value left = value_of(instruction.operands[1]), right = value_of(instruction.operands[2]);
    if (instruction.operands[2].kind == Kind::integer) return moved(left, instruction.operands[2].value);
    if (left.space == Space::reg) std::swap(left, right);
    // The other term may be the distance to another array; then this one's space is all that is still known.
    Value result = {.space = right.space == Space::reg ? left.space : Space::reg, .is_generic = left.is_generic};
    result.spread = spread_of(instruction);
    return result;
  }

  Value converted(const Instruction& instruction) {
    const Form& form = *instruction.form;
    Value address = value_of(instruction.operands[1]);
    const bool to_space = form.modifiers[0] == ".to";
    if (address.space != plain(form.space()) && address.variable) address = {};
    address.space = plain(form.space());
    address.is_generic = !to_space;
    return address;
  }

  Value result_of(const Instruction& instruction) {
    const Form& form = *instruction.form;
    switch (form.opcode) {
      case Opcode::mov:
        // In a function, a parameter whose address is taken is copied to local memory.
        if (const Value value = value_of(instruction.operands[1]);
            value.space != Space::param || context_.function->is_kernel)
          return value;
        return {};
      case Opcode::add: return sum(instruction);
      case Opcode::cvta: return converted(instruction);
      case Opcode::ld: {
        const std::span<const Operand> base = instruction.operands[1].items;
        const bool is_argument = form.space() == Space::param && context_.function->is_kernel && !base.empty() &&
                                 context_.is_parameter(base[0]);
        return {.has_offset = is_argument && !context_.is_compiler_output};
      }
      case Opcode::cvt:
      case Opcode::mul:
      case Opcode::mad:
      case Opcode::sub:
      case Opcode::shl:
      case Opcode::shr:
      case Opcode::rem:
      case Opcode::and_:
      case Opcode::or_:
      case Opcode::xor_:
      case Opcode::not_:
      case Opcode::setp: return {.spread = spread_of(instruction)};
      default: return {};
    }
  }

  void check_access(const Instruction& instruction, Position position) {
    const Form& form = *instruction.form;
    const bool reads = form.opcode == Opcode::ld || form.opcode == Opcode::ldu || form.opcode == Opcode::atom;
    if (!reads && form.opcode != Opcode::st && form.opcode != Opcode::red) return;
    const Operand& address = instruction.operands[reads ? 1 : 0];
    if (address.items.empty() || form.types.empty()) return;
    const Value target = moved(value_of(address.items[0]), address.value);
    context_.position = position;
    if (address.items[0].kind == Kind::reg && !is_in_space(address, target, form)) return;
    if (target.has_offset) check_offset(address, target, size_of(form.type()) * form.vector, form);
  }

  bool is_in_space(const Operand& address, const Value& target, const Form& form) {
    const Space used = plain(form.space());
    if (target.space == Space::reg || target.space == Space::param) return true;
    // A global address is the same number in both forms.
    const bool is_right = used == Space::generic
                              ? target.is_generic || target.space == Space::global
                              : used == target.space && (!target.is_generic || used == Space::global);
    if (is_right) return true;
    const std::string_view space = name_of(target.space);
    context_.warn("wrong-state-space", address.name,
                  fmt::format("{} takes a {} address, but {} holds {} {} memory", quoted(form.mnemonic),
                              used == Space::generic ? "generic" : name_of(used), quoted(address.items[0].name),
                              target.is_generic ? "a generic address of" : "an address within", space),
                  target.is_generic ? "leave the state space out of the instruction"
                  : used == Space::generic
                      ? fmt::format("add `{0}` to the instruction, or convert the address with `cvta{0}`", space)
                      : fmt::format("use `{}` in the instruction", space));
    return false;
  }

  void check_offset(const Operand& address, const Value& target, uint32_t bytes, const Form& form) {
    const Variable* const variable = target.variable;
    const uint64_t size = variable ? variable->size() : 0;
    const auto subject = [&] { return variable ? quoted(variable->name) : "a kernel's argument"; };
    if (size && (target.offset < 0 || static_cast<uint64_t>(target.offset) + bytes > size)) {
      context_.warn("offset-out-of-bounds", address.name,
                    fmt::format("{} touches bytes {} to {} of {}, which has {}", quoted(form.mnemonic), target.offset,
                                int64_t{target.offset} + bytes - 1, subject(), counted(size, "byte")));
    } else if (target.offset % static_cast<int32_t>(bytes) != 0) {
      context_.warn("offset-misaligned", address.name,
                    fmt::format("{} needs an address aligned to {} bytes, but this is at offset {} from {}",
                                quoted(form.mnemonic), bytes, target.offset, subject()),
                    "offsets count bytes, not elements");
    }
  }

  Context& context_;
  Flow& flow_;
  std::vector<Value> values_;
  uint32_t block_ = 0;
};

}  // namespace

void trace_values(Context& context, Flow& flow) { Tracer(context, flow).run(); }

}  // namespace cuwhy::ptx
