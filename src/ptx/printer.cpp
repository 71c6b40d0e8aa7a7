#include "ptx/printer.h"

#include <fmt/format.h>

#include <array>
#include <iterator>
#include <utility>

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;

constexpr std::array<std::string_view, 5> kLinkages = {"", ".visible ", ".extern ", ".weak ", ".common "};

template <class... Args>
void append(std::string& out, fmt::format_string<Args...> format, Args&&... args) {
  fmt::format_to(std::back_inserter(out), format, std::forward<Args>(args)...);
}

template <class Range, class Print>
void each(std::string& out, const Range& range, Print print, std::string_view separator = ", ") {
  std::string_view before;
  for (const auto& element : range) {
    out += std::exchange(before, separator);
    print(element);
  }
}

void operands(Printer& printer, std::span<const Operand> items, std::string_view separator = ", ") {
  each(printer.out, items, [&](const Operand& item) { printer.operand(item); }, separator);
}

void enclosed(Printer& printer, char open, std::span<const Operand> items, char close) {
  printer.out += open;
  operands(printer, items);
  printer.out += close;
}

void offset(std::string& out, int64_t bytes) {
  if (bytes != 0) append(out, "+{}", bytes);
}

void named(Printer& printer, const Operand& operand) {
  if (printer.rename && operand.kind != Kind::special && operand.kind != Kind::unresolved) {
    printer.out += printer.rename(operand);
    printer.out += operand.selector();
  } else {
    printer.out += operand.name;
  }
  if (!operand.items.empty()) enclosed(printer, '[', operand.items, ']');
  if (operand.has_offset && operand.value == 0) printer.out += "+0";
  offset(printer.out, operand.value);
}

void address(Printer& printer, const Operand& address) {
  if (address.items.empty()) return append(printer.out, "[{}]", address.value);
  if (!address.items[0].items.empty()) return printer.operand(address.items[0]);
  printer.out += '[';
  printer.operand(address.items[0]);
  offset(printer.out, address.value);
  if (address.items.size() > 1) printer.out += ", ";
  operands(printer, address.items.subspan(1));
  printer.out += address.unified ? "].unified" : "]";
}

void element_type(std::string& out, uint32_t vector, Type type) {
  if (vector > 1) append(out, " .v{}", vector);
  append(out, " {}", name_of(type));
}

void registers(std::string& out, const Registers& registers) {
  out += ".reg";
  element_type(out, registers.vector, registers.type);
  append(out, " {}", registers.name);
  if (registers.numbered) append(out, "<{}>", registers.count);
}

void parameters(Printer& printer, const Function& function, std::span<const Operand> list) {
  printer.out += '(';
  each(printer.out, list, [&](const Operand& parameter) {
    if (parameter.kind == Kind::reg) return registers(printer.out, function.declaration_of(parameter.index));
    printer.variable(function.variables[parameter.index]);
  });
  printer.out += ')';
}

void signature(Printer& printer, const Function& function, bool is_definition) {
  append(printer.out, "{}{} ", kLinkages[static_cast<size_t>(function.linkage)],
         function.is_kernel ? ".entry" : ".func");
  if (!function.attributes.empty()) append(printer.out, "{} ", function.attributes);
  if (!function.results.empty()) {
    parameters(printer, function, function.results);
    printer.out += ' ';
  }
  printer.out += function.name;
  if (!function.parameters.empty()) parameters(printer, function, function.parameters);
  for (const Directive& directive : function.directives) {
    // Tuning belongs to the body; how a function is called belongs to its declaration too.
    if (!is_definition && (function.is_kernel || directive.name == ".pragma")) continue;
    printer.out += '\n';
    printer.directive(directive);
  }
}

struct StatementPrinter {
  Printer& printer;
  const Function& function;

  void operator()(const Instruction& instruction) const { printer.instruction(instruction); }
  void operator()(const Loc* loc) const { printer.loc(*loc); }
  void operator()(const Directive* directive) const { printer.directive(*directive); }
  void operator()(OpenScope) const { printer.out += '{'; }
  void operator()(CloseScope) const { printer.out += '}'; }
  void operator()(DefineLabel define) const {
    append(printer.out, "{}:", function.labels[define.index].name);
    printer.label_definition(function.labels[define.index]);
  }
  void operator()(DeclareVariable declare) const {
    printer.variable(function.variables[declare.index]);
    printer.out += ';';
  }
  void operator()(DeclareRegisters declare) const {
    registers(printer.out, function.registers[declare.index]);
    printer.out += ';';
  }
};

}  // namespace

void Printer::operand(const Operand& operand) {
  if (operand.inverted) out += '!';
  if (operand.negated) out += '-';
  switch (operand.kind) {
    case Kind::integer: return append(out, "{}", operand.value);
    case Kind::f32: return append(out, "0f{:08X}", static_cast<uint32_t>(operand.value));
    case Kind::f64: return append(out, "0d{:016X}", static_cast<uint64_t>(operand.value));
    case Kind::sink: return out.push_back('_');
    case Kind::address: return address(*this, operand);
    case Kind::vector: return enclosed(*this, '{', operand.items, '}');
    case Kind::list: return enclosed(*this, '(', operand.items, ')');
    case Kind::pair: return operands(*this, operand.items, "|");
    case Kind::generic:
      out += "generic";
      enclosed(*this, '(', operand.items, ')');
      return offset(out, operand.value);
    case Kind::byte_mask:
      append(out, "0x{:X}", static_cast<uint64_t>(operand.value));
      return enclosed(*this, '(', operand.items, ')');
    default: return named(*this, operand);
  }
}

void Printer::instruction(const Instruction& instruction) {
  if (instruction.guard) {
    out += '@';
    operand(*instruction.guard);
    out += ' ';
  }
  out += instruction.form->mnemonic;
  if (!instruction.operands.empty()) out += ' ';
  operands(*this, instruction.operands);
  out += ';';
}

void Printer::variable(const Variable& variable) {
  const bool is_pointer = variable.attributes.starts_with(".ptr");
  append(out, "{}{}", kLinkages[static_cast<size_t>(variable.linkage)], name_of(variable.space));
  if (!variable.attributes.empty() && !is_pointer) append(out, " {}", variable.attributes);
  if (variable.alignment) append(out, " .align {}", variable.alignment);
  element_type(out, variable.vector, variable.type);
  if (is_pointer) append(out, " {}", variable.attributes);
  append(out, " {}", variable.name);
  for (const uint64_t dimension : variable.dimensions) out += dimension ? fmt::format("[{}]", dimension) : "[]";
  if (!variable.initializer) return;
  out += " = ";
  operand(*variable.initializer);
}

void Printer::directive(const Directive& directive) {
  out += directive.name;
  if (!directive.arguments.empty()) out += ' ';
  operands(*this, directive.arguments);
  if (directive.name == ".pragma" || directive.name == ".alias") out += ';';
}

void Printer::loc(const Loc& loc) {
  append(out, ".loc {} {} {}", loc.point.file, loc.point.line, loc.point.column);
  if (!loc.inlined_at) return;
  append(out, ", function_name {}, inlined_at {} {} {}", loc.function_name, loc.inlined_at->file, loc.inlined_at->line,
         loc.inlined_at->column);
}

void Printer::label_definition(const Label& label) {
  if (label.kind == Label::Kind::code) return;
  if (label.kind == Label::Kind::call_prototype) {
    const auto print_variable = [&](const Variable& parameter) { variable(parameter); };
    out += " .callprototype (";
    each(out, label.results, print_variable);
    out += ") _ (";
    each(out, label.parameters, print_variable);
    out += ')';
    for (const Directive& attribute : label.directives) {
      out += ' ';
      directive(attribute);
    }
  } else {
    out += label.kind == Label::Kind::branch_targets ? " .branchtargets " : " .calltargets ";
    operands(*this, label.targets);
  }
  out += ';';
}

void Printer::declaration(const Function& function) {
  signature(*this, function, false);
  out += ";\n";
}

void Printer::function(const Function& function) {
  if (!function.has_body) return declaration(function);
  signature(*this, function, true);
  out += "\n{\n";
  for (const Statement& statement : function.body) {
    if (!std::holds_alternative<DefineLabel>(statement.what)) out += '\t';
    std::visit(StatementPrinter{*this, function}, statement.what);
    out += '\n';
  }
  out += "}\n";
}

void Printer::header(const Module& module) {
  append(out, ".version {}.{}\n.target {}\n", module.version / 10, module.version % 10,
         fmt::join(module.targets, ", "));
  if (module.address_size) append(out, ".address_size {}\n", module.address_size);
}

void Printer::item(const Module& module, Item item) {
  switch (item.kind) {
    case Item::Kind::declaration: return declaration(module.functions[item.index]);
    case Item::Kind::definition: return function(module.functions[item.index]);
    case Item::Kind::variable: variable(module.variables[item.index]); break;
    case Item::Kind::external_variable: variable(as_external(module.variables[item.index])); break;
    case Item::Kind::directive: directive(module.directives[item.index]); return out.push_back('\n');
    case Item::Kind::file: {
      const SourceFile& file = module.files[item.index];
      return append(out, ".file {} \"{}\"{}\n", file.index, file.path, file.stamp);
    }
    case Item::Kind::section:
      return append(out, ".section {}\n{{{}}}\n", module.sections[item.index].name,
                    module.sections[item.index].content);
  }
  out += ";\n";
}

Variable as_external(Variable variable) {
  variable.linkage = Linkage::external;
  if (variable.initializer && !variable.dimensions.empty() && variable.dimensions[0] == 0) {
    variable.dimensions[0] = variable.initializer->element_count();
  }
  variable.initializer = nullptr;
  return variable;
}

std::string print(const Module& module) {
  std::string text;
  Printer printer = {text};
  printer.header(module);
  for (const Item item : module.order) printer.item(module, item);
  return text;
}

}  // namespace cuwhy::ptx
