#include "ptx/instructions.h"

#include <algorithm>
#include <array>

#include "ptx/ir.h"
#include "ptx/special_registers.h"

namespace cuwhy::ptx {
namespace {

struct OpcodeRow {
  std::string_view word;
  Effect effect;
  bool writes;
};

constexpr auto kOpcodes = std::to_array<OpcodeRow>({
    {"", Effect::ordered, true},
#define OPCODE(id, word, effect, writes) {word, Effect::effect, writes},
#include "ptx/instructions.def"
});

const OpcodeRow& row_of(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

bool changes_over_time(const Operand& operand) {
  if (operand.kind != Operand::Kind::special) return std::ranges::any_of(operand.items, changes_over_time);
  return find_special_register(operand.name)->varies == SpecialRegister::Varies::over_time;
}

bool has_address(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands, [](const Operand& o) { return o.kind == Operand::Kind::address; });
}

}  // namespace

std::string_view name_of(Opcode opcode) { return row_of(opcode).word; }

Opcode opcode_named(std::string_view word) {
  const auto* row = std::ranges::find(kOpcodes, word, &OpcodeRow::word);
  return row == kOpcodes.end() ? Opcode::unknown : static_cast<Opcode>(row - kOpcodes.begin());
}

Effect effect_of(const Instruction& instruction) {
  const Form& form = *instruction.form;
  const Effect usual = row_of(form.opcode).effect;
  switch (usual) {
    case Effect::none:
      return form.has(".cc") || std::ranges::any_of(instruction.operands, changes_over_time) ? Effect::ordered : usual;
    case Effect::store:
    case Effect::atomic: return form.has(".async") || form.has(".bulk") ? Effect::memory : usual;
    case Effect::collective: return form.opcode == Opcode::wmma && has_address(instruction) ? Effect::memory : usual;
    case Effect::memory:
      // Waits, commits and fences share their first word with the accesses that they order.
      if (has_address(instruction) || form.opcode == Opcode::tex || form.opcode == Opcode::tld4) return usual;
      return form.has(".aligned") ? Effect::collective : Effect::ordered;
    default: return usual;
  }
}

bool writes_first_operand(const Instruction& instruction) {
  if (instruction.operands.empty()) return false;
  const Form& form = *instruction.form;
  const Operand::Kind first = instruction.operands.front().kind;
  if (first == Operand::Kind::address || first == Operand::Kind::integer) return false;
  switch (form.opcode) {
    case Opcode::call: return first == Operand::Kind::list;
    case Opcode::bar:
    case Opcode::barrier: return form.has(".red");
    case Opcode::tcgen05: return form.has(".ld");
    default: return row_of(form.opcode).writes;
  }
}

uint32_t destination_count(const Instruction& instruction) {
  if (!writes_first_operand(instruction)) return 0;
  const Form& form = *instruction.form;
  return form.opcode == Opcode::tcgen05 && form.has(".red") && instruction.operands.size() > 1 ? 2 : 1;
}

bool reads_first_operand(const Instruction& instruction) {
  return instruction.form->opcode == Opcode::wgmma && instruction.form->has(".mma_async");
}

}  // namespace cuwhy::ptx
