#include "plan/texture_uses.h"

#include <algorithm>
#include <map>
#include <set>

namespace cuwhy::plan {
namespace {

using ptx::Effect;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using Definitions = std::vector<const Instruction*>;

std::optional<TextureUse> in_argument(const ptx::Function& kernel, const Definitions& definitions, Register handle) {
  const Instruction* load = definitions[handle];
  if (!load || load->form->opcode != Opcode::ld || load->form->space() != ptx::Space::param ||
      load->form->vector != 1 || load->operands[1].items.empty())
    return std::nullopt;
  const Operand& variable = copied_operand(definitions, load->operands[1].items[0]);
  const auto parameter = std::ranges::find_if(kernel.parameters, [&](const Operand& each) {
    return variable.kind == Operand::Kind::local && each.index == variable.index;
  });
  if (parameter == kernel.parameters.end()) return std::nullopt;
  return TextureUse{.parameter = static_cast<uint32_t>(parameter - kernel.parameters.begin()),
                    .offset = static_cast<uint32_t>(load->operands[1].value + variable.value)};
}

std::optional<TextureUse> used_by(const Instruction& instruction, const ptx::Module& module,
                                  const ptx::Function& kernel, const Definitions& definitions) {
  const Opcode opcode = instruction.form->opcode;
  const bool is_surface = opcode == Opcode::suld || opcode == Opcode::sust;
  if (!is_surface && opcode != Opcode::tex && opcode != Opcode::tld4) return std::nullopt;
  const auto brackets = std::ranges::find(instruction.operands, Operand::Kind::address, &Operand::kind);
  if (brackets == instruction.operands.end() || brackets->items.empty()) return std::nullopt;
  const Operand& handle = copied_operand(definitions, brackets->items[0]);
  std::optional<TextureUse> use;
  if (is_register(handle)) use = in_argument(kernel, definitions, handle.index);
  if (handle.kind == Operand::Kind::variable) use = TextureUse{std::string(module.variables[handle.index].name)};
  if (use) use->is_surface = is_surface;
  return use;
}

bool has_result(const Instruction& instruction) {
  const Effect effect = effect_of(instruction);
  const ptx::Space space = instruction.form->space();
  return effect == Effect::call || instruction.form->opcode == Opcode::sust ||
         ((effect == Effect::store || effect == Effect::atomic) &&
          (space == ptx::Space::global || space == ptx::Space::generic));
}

bool has_result_without(const ptx::Function& kernel, const std::set<StatementIndex>& avoided) {
  std::map<uint32_t, StatementIndex> labels;
  for (StatementIndex at = 0; at < kernel.body.size(); at++)
    if (const auto* label = std::get_if<ptx::DefineLabel>(&kernel.body[at].what)) labels[label->index] = at;
  std::vector<bool> seen(kernel.body.size());
  for (std::vector<StatementIndex> starts = {0}; !starts.empty();) {
    StatementIndex at = starts.back();
    for (starts.pop_back(); at < seen.size() && !seen[at]; at++) {
      seen[at] = true;
      const Instruction* instruction = instruction_in(kernel.body[at]);
      if (!instruction) continue;
      if (avoided.contains(at) && !instruction->guard) break;
      if (has_result(*instruction) || instruction->form->opcode == Opcode::brx) return true;
      const Effect effect = effect_of(*instruction);
      if (effect == Effect::branch) starts.push_back(labels[instruction->operands[0].index]);
      if ((effect == Effect::branch || effect == Effect::leave) && !instruction->guard) break;
    }
  }
  return false;
}

}  // namespace

std::vector<TextureUse> texture_uses(const ptx::Module& module, const ptx::Function& kernel) {
  const Definitions definitions = sole_definitions(kernel);
  std::map<std::tuple<std::string, uint32_t, uint32_t>, std::pair<TextureUse, std::set<StatementIndex>>> found;
  for_each_instruction(kernel, [&](StatementIndex at, const Instruction& instruction) {
    const std::optional<TextureUse> own = used_by(instruction, module, kernel, definitions);
    if (!own) return;
    auto& [use, places] = found[{own->reference, own->parameter, own->offset}];
    if (places.empty()) use = *own;
    places.insert(at);
    const ptx::Type type = instruction.form->type();
    if (!use.is_surface) (type == ptx::Type::s32 || type == ptx::Type::u32 ? use.as_integers : use.as_floats) = true;
    use.in_one_dimension |= instruction.form->has(".1d");
  });
  std::vector<TextureUse> uses;
  for (auto& [key, entry] : found) {
    entry.first.is_needed = !has_result_without(kernel, entry.second);
    uses.push_back(entry.first);
  }
  return uses;
}

}  // namespace cuwhy::plan
