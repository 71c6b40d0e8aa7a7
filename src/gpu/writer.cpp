#include "gpu/writer.h"

#include <algorithm>

#include "ptx/old_forms.h"
#include "ptx/printer.h"

namespace cuwhy::gpu {

using ptx::Operand;
using ptx::Type;

namespace {

ptx::Printer printer_for(const Writer& writer, std::string& out) {
  return {out, [&writer](const Operand& operand) { return writer.name_of(operand); }};
}

bool names(std::span<const Operand> operands, Operand::Kind kind, uint32_t index) {
  return std::ranges::any_of(operands,
                             [&](const Operand& operand) { return operand.kind == kind && operand.index == index; });
}

}  // namespace

Value Writer::new_register(Type type) {
  return fmt::format("%{}_{}", ptx::name_of(type).substr(1), register_counts_[type]++);
}

std::string Writer::new_label() { return fmt::format("$cuwhy{}", names_++); }

Value Writer::plus(const Value& value, int64_t offset) {
  return offset == 0 ? value : compute(Type::b64, "add.s64", value, offset);
}

Value Writer::link_word(uint32_t index) {
  return compute(Type::b64, "ld.const.u64", fmt::format("[cuwhy_link+{}]", 8 * index));
}

std::string Writer::name_of(const Operand& operand) const {
  if (operand.kind == Operand::Kind::label) return label_name(operand.index);
  if (operand.kind == Operand::Kind::local)
    return fmt::format("{}${}", function_.variables[operand.index].name, operand.index);
  if (operand.kind == Operand::Kind::variable) return std::string(module_.variables[operand.index].name);
  if (operand.kind == Operand::Kind::function) return std::string(module_.functions[operand.index].name);
  if (const auto found = stand_ins.find(operand.index); found != stand_ins.end()) return found->second;
  const ptx::Registers& registers = function_.declaration_of(operand.index);
  return fmt::format("%user{}_{}", registers.first, operand.index - registers.first);
}

std::string Writer::label_name(uint32_t label) const {
  return fmt::format("{}${}", function_.labels[label].name, label);
}

ptx::Variable Writer::renamed(uint32_t index) const {
  ptx::Variable variable = function_.variables[index];
  variable.name = names_of_variables_.emplace_back(name_of({.kind = Operand::Kind::local, .index = index}));
  variable.space = linking_.placed(variable.space);
  return variable;
}

std::string Writer::register_declaration(const ptx::Registers& registers) const {
  return fmt::format(".reg {}{} %user{}_{}", registers.vector > 1 ? fmt::format(".v{} ", registers.vector) : "",
                     ptx::name_of(registers.type), registers.first,
                     registers.numbered ? fmt::format("<{}>", registers.count) : "0");
}

Value Writer::value(const Operand& operand) {
  const ptx::Variable* variable = variable_named(operand);
  if (const auto linked = linking_.link_word.find(variable); linked != linking_.link_word.end())
    return plus(link_word(linked->second), operand.value);
  if (variable) return plus(compute(Type::b64, "mov.u64", name_of(operand)), operand.value);
  Value text;
  printer_for(*this, text).operand(operand);
  return text;
}

Value Writer::wide(const Operand& operand) {
  const bool is_narrow = plan::is_register(operand) && size_of(type_of(operand.index)) == 4;
  return is_narrow ? compute(Type::b64, "cvt.u64.u32", value(operand)) : value(operand);
}

Value Writer::narrow(const Operand& operand) {
  const bool is_narrow =
      plan::is_integer(operand) || (plan::is_register(operand) && size_of(type_of(operand.index)) == 4);
  return is_narrow ? value(operand) : compute(Type::b32, "cvt.u32.u64", value(operand));
}

Value Writer::holds(const Operand& predicate, bool wanted) {
  return predicate.inverted == wanted ? compute(Type::pred, "not.pred", name_of(predicate)) : name_of(predicate);
}

std::string Writer::guard_prefix(const ptx::Instruction& instruction) {
  return instruction.guard ? fmt::format("@{} ", value(*instruction.guard)) : "";
}

void Writer::instruction(const ptx::Instruction& instruction) {
  // A variable of the original module becomes a register that holds its address.
  std::deque<std::vector<Operand>> lists;
  std::deque<Value> addresses;
  const auto relink = [&](const auto& self, std::span<const Operand> operands) -> std::span<const Operand> {
    std::vector<Operand>& copy = lists.emplace_back(operands.begin(), operands.end());
    for (Operand& operand : copy) {
      if (linking_.link_word.contains(variable_named(operand))) {
        addresses.push_back(value(operand));
        if (!operand.items.empty()) {
          const ptx::Variable& array = module_.variables[operand.index];
          addresses.back() = compute(Type::b64, "mad.lo.s64", wide(operand.items[0]),
                                     size_of(array.type) * array.vector, addresses.back());
        }
        operand = {.kind = Operand::Kind::unresolved, .name = addresses.back()};
      } else if (!operand.items.empty()) {
        operand.items = self(self, operand.items);
      }
    }
    return copy;
  };
  ptx::Instruction copy = instruction;
  if (!linking_.link_word.empty()) copy.operands = relink(relink, instruction.operands);

  std::string mnemonic = ptx::with_explicit_precision(*instruction.form);
  if (linking_.placed(instruction.form->space()) != instruction.form->space())
    mnemonic.replace(mnemonic.find(".const"), 6, mnemonic.starts_with("ld.const") ? ".global.nc" : ".global");
  const ptx::Form form = {.mnemonic = mnemonic};
  copy.form = &form;
  printer_for(*this, body_).instruction(copy);
  body_ += '\n';
}

void Writer::declare(const ptx::Variable& variable) {
  printer_for(*this, body_).variable(variable);
  body_ += ";\n";
}

void Writer::define(uint32_t label) {
  body_ += label_name(label) + ":";
  printer_for(*this, body_).label_definition(function_.labels[label]);
  body_ += '\n';
}

void Writer::directive(const ptx::Directive& directive) {
  printer_for(*this, body_).directive(directive);
  body_ += '\n';
}

void Writer::zero(const Operand& destination, std::string_view guard) {
  plan::for_each_part(destination, [&](const Operand& part) {
    if (!plan::is_register(part)) return;
    const ptx::Registers& registers = function_.declaration_of(part.index);
    const uint32_t bits = 8 * size_of(registers.type);
    const bool whole_vector = registers.vector > 1 && part.selector().empty();
    for (uint32_t element = 0; element < (whole_vector ? registers.vector : 1); element++) {
      const Value name = value(part) + (whole_vector ? std::string{'.', "xyzw"[element % 4]} : "");
      if (bits == 8) line("{} cvt.u8.u32 {}, 0;", guard, name);
      if (bits == 128) line("{} mov.b128 {}, {{0, 0}};", guard, name);
      if (bits > 8 && bits < 128) line("{} mov.b{} {}, 0;", guard, bits, name);
    }
  });
}

std::vector<std::string> Writer::pass(std::span<const Argument> arguments) {
  std::vector<std::string> parameters;
  for (const auto& [type, argument] : arguments) {
    const std::string& name = parameters.emplace_back(fmt::format("cuwhy_argument{}", names_++));
    line(".param {0} {1}; st.param{0} [{1}], {2};", ptx::name_of(type), name, argument);
  }
  return parameters;
}

std::vector<Value> Writer::call(std::string_view routine, const std::vector<Argument>& arguments, uint32_t words) {
  line("{{");
  const std::vector<std::string> parameters = pass(arguments);
  words <= 1 ? line(".param .b{} cuwhy_result;", 32 << words)
             : line(".param .align 8 .b8 cuwhy_result[{}];", 8 * words);
  line("call (cuwhy_result), {}, ({});", routine, fmt::join(parameters, ", "));
  std::vector<Value> results;
  if (words == 0) results.push_back(compute(Type::b32, "ld.param.b32", "[cuwhy_result]"));
  for (uint32_t word = 0; word < words; word++)
    results.push_back(compute(Type::b64, "ld.param.b64", fmt::format("[cuwhy_result+{}]", 8 * word)));
  line("}}");
  return results;
}

std::string Writer::finish() const {
  std::string text;
  for (const ptx::Registers& registers : function_.registers)
    if (!names(function_.parameters, Operand::Kind::reg, registers.first) &&
        !names(function_.results, Operand::Kind::reg, registers.first))
      text += register_declaration(registers) + ";\n";
  for (const auto& [type, count] : register_counts_)
    text += fmt::format(".reg {} %{}_<{}>;\n", ptx::name_of(type), ptx::name_of(type).substr(1), count);
  return text + body_;
}

}  // namespace cuwhy::gpu
