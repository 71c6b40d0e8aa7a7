// Signatures and their directives, and calls against them.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ptx/spelling.h"
#include "ptx/validate/context.h"
#include "ptx/validate/signature.h"
#include "support/text.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;

struct DirectiveRow {
  std::string_view name, gate;
  bool on_kernel;
  uint32_t most_arguments;  // it takes at least one if it takes any
  bool takes_zero = false;
  std::string_view excludes;
};

constexpr auto kDirectives = std::to_array<DirectiveRow>({
    {".maxnreg", "13", true, 1},
    {".maxntid", "13", true, 3, false, ".reqntid"},
    {".reqntid", "21", true, 3},
    {".minnctapersm", "20", true, 1},
    {".maxnctapersm", "13~21", true, 1},
    {".reqnctapercluster", "78/90", true, 3, true},
    {".maxclusterrank", "78/90", true, 1, true, ".reqnctapercluster"},
    {".explicitcluster", "78/90", true, 0},
    {".blocksareclusters", "90/90", true, 0},
    {".pragma", "20", true, UINT32_MAX, true},
    {".noreturn", "64/30", false, 0},
    {".abi_preserve", "90/80", false, 1, true},
    {".abi_preserve_control", "90/80", false, 1, true},
});

constexpr uint64_t kOldParameterBytes = 4352, kParameterBytes = 32764;
constexpr uint32_t kLargestParameterAlignment = 128;

bool has(std::span<const Directive> directives, std::string_view name) {
  return std::ranges::find(directives, name, &Directive::name) != directives.end();
}

// A parameter, a result or an argument, whichever way it was declared.
struct Passed {
  std::string_view name;
  Space space = Space::reg;
  Type type = Type::none;
  bool is_array = false;
  uint64_t size = 0;
  uint32_t alignment = 0;
};

Passed passed_as(const Variable& variable) {
  return {variable.name,   variable.space,
          variable.type,   !variable.dimensions.empty(),
          variable.size(), variable.effective_alignment()};
}

Passed passed_as(const Function& function, const Operand& operand) {
  if (operand.kind == Kind::local) return passed_as(function.variables[operand.index]);
  const Registers& declared = function.declaration_of(operand.index);
  const uint32_t size = size_of(declared.type) * declared.vector;
  return {operand.name, Space::reg, declared.type, false, size, std::max(size, 1U)};
}

struct Prototype {
  std::string_view name;
  std::vector<Passed> results, parameters;
};

Prototype prototype_of(const Function& function) {
  Prototype prototype = {function.name};
  for (const Operand& result : function.results) prototype.results.push_back(passed_as(function, result));
  for (const Operand& parameter : function.parameters) prototype.parameters.push_back(passed_as(function, parameter));
  return prototype;
}

Prototype prototype_of(const Label& label) {
  Prototype prototype = {label.name};
  for (const Variable& result : label.results) prototype.results.push_back(passed_as(result));
  for (const Variable& parameter : label.parameters) prototype.parameters.push_back(passed_as(parameter));
  return prototype;
}

std::string describe(const Passed& passed) {
  if (!passed.is_array && passed.alignment == std::max<uint64_t>(passed.size, 1))
    return std::string(name_of(passed.type));
  return fmt::format(
      "{} aligned to {}",
      passed.is_array ? fmt::format("an array of {}", counted(passed.size, "byte")) : std::string(name_of(passed.type)),
      passed.alignment);
}

// The first of `now` that is not as in `before`; the name if their numbers differ.
std::optional<std::string_view> difference(const Prototype& now, const Prototype& before) {
  const auto is_same = [](const Passed& a, const Passed& b) {
    return std::tie(a.space, a.type, a.is_array, a.size, a.alignment) ==
           std::tie(b.space, b.type, b.is_array, b.size, b.alignment);
  };
  for (const auto list : {&Prototype::results, &Prototype::parameters}) {
    if ((now.*list).size() != (before.*list).size()) return now.name;
    const auto differing = std::ranges::mismatch(now.*list, before.*list, is_same).in1;
    if (differing != (now.*list).end()) return differing->name;
  }
  return std::nullopt;
}

void invalid(Context& context, std::string_view where, std::string message, std::string help = {}) {
  context.error("invalid-declaration", where, std::move(message), std::move(help));
}

void check_directive(Context& context, const Directive& directive, std::span<const Directive> all, bool is_kernel) {
  const std::string name = quoted(directive.name);
  const auto refuse = [&](std::string_view where, std::string message, std::string help = {}) {
    context.error("invalid-directive", where, std::move(message), std::move(help));
  };
  const auto* row = std::ranges::find(kDirectives, directive.name, &DirectiveRow::name);
  if (row == kDirectives.end()) {
    NearestWord meant(directive.name);
    for (const DirectiveRow& known : kDirectives) meant.offer(known.name);
    return refuse(directive.name, "there is no directive " + name + " for a function", meant.help());
  }
  if (row->on_kernel != is_kernel)
    return refuse(directive.name, name + " applies only to " + (is_kernel ? "a .func" : "an .entry"));
  if (directive.arguments.size() > row->most_arguments || (row->most_arguments && directive.arguments.empty())) {
    return refuse(directive.name, fmt::format("{} takes {}{}", name, row->most_arguments > 1 ? "from 1 to " : "",
                                              counted(row->most_arguments, "number")));
  }
  for (const Operand& argument : directive.arguments) {
    if (argument.value == 0 && !row->takes_zero) return refuse(argument.name, name + " takes only numbers above 0");
  }
  if (has(all, row->excludes)) return refuse(directive.name, name + " cannot be used with " + quoted(row->excludes));
  if (!is_kernel && has({all.data(), &directive}, directive.name))
    return refuse(directive.name, name + " is given twice");
  if (directive.name == ".blocksareclusters" && !(has(all, ".reqntid") && has(all, ".reqnctapercluster"))) {
    return refuse(directive.name, name + " needs `.reqntid` and `.reqnctapercluster`");
  }
  context.require(row->gate, directive.name, directive.name);
}

void check_parameters(Context& context, const Prototype& prototype, std::span<const Directive> directives,
                      bool is_kernel) {
  constexpr size_t kMostDirectives = 100;
  for (const Directive& directive : directives.first(std::min(directives.size(), kMostDirectives))) {
    check_directive(context, directive, directives, is_kernel);
  }
  if (has(directives, ".noreturn") && !prototype.results.empty())
    invalid(context, prototype.name, "a .noreturn function cannot have a result");
  for (const auto list : {&Prototype::results, &Prototype::parameters}) {
    for (const Passed& passed : prototype.*list) {
      const bool is_last_parameter = list == &Prototype::parameters && &passed == &prototype.parameters.back();
      if (passed.space != Space::param && (is_kernel || passed.space != Space::reg)) {
        invalid(context, passed.name,
                is_kernel ? "a kernel's parameter must be .param" : "a parameter must be .param or .reg");
      } else if (passed.is_array && passed.size == 0 && class_of(passed.type) != TypeClass::opaque) {
        if (is_kernel || !is_last_parameter)
          invalid(context, passed.name, "only the last parameter of a .func can be an array of no size");
        else
          context.require("60/30", "a parameter of no size", passed.name);
      } else if (!is_kernel && class_of(passed.type) == TypeClass::opaque) {
        invalid(context, passed.name, "only a kernel's parameter can be a reference", "use `.u64`");
      } else if (!is_kernel && passed.alignment > kLargestParameterAlignment) {
        invalid(context, passed.name, "a function's parameter can be aligned to 128 bytes at most");
      } else if (list == &Prototype::results && prototype.results.size() > 1 && passed.space != Space::reg) {
        invalid(context, passed.name, "a function with several results must return them in .reg");
      } else if (!is_kernel && passed.space == Space::param) {
        context.require("20/20", ".param in a function", passed.name);
      }
    }
  }
}

void check_parameter_bytes(Context& context, const Prototype& kernel) {
  uint64_t bytes = 0;
  for (const Passed& passed : kernel.parameters) {
    bytes = (bytes + passed.alignment - 1) / passed.alignment * passed.alignment +
            std::min<uint64_t>(passed.size, UINT32_MAX);
    if (bytes > kParameterBytes) {
      return invalid(context, passed.name,
                     fmt::format("a kernel's parameters can take {} bytes at most", grouped(kParameterBytes)));
    }
    if (bytes > kOldParameterBytes && !context.require("81/70", "more than 4,352 bytes of parameters", passed.name))
      return;
  }
}

void check_repeat(Context& context, const Function& function, const Function& earlier) {
  const std::string name = quoted(function.name);
  if (earlier.has_body) {
    context.error("duplicate-name", function.name, name + " is already defined");
  } else if (function.is_kernel != earlier.is_kernel) {
    invalid(context, function.name, name + " was declared before as " + (earlier.is_kernel ? "an .entry" : "a .func"));
  } else if (function.damaged_header || earlier.damaged_header) {
    return;
  } else if (function.linkage != earlier.linkage &&
             (function.linkage != Linkage::internal || earlier.linkage == Linkage::external)) {
    invalid(context, function.name, name + " was declared before with other linkage",
            "give both the same `.visible`, `.weak` or `.extern`");
  } else if (has(function.directives, ".noreturn") != has(earlier.directives, ".noreturn")) {
    invalid(context, function.name, "only one declaration of " + name + " has `.noreturn`");
  } else if (const auto where = difference(prototype_of(function), prototype_of(earlier))) {
    invalid(context, *where, name + " was declared before with other parameters or results");
  }
}

void check_argument(Context& context, const Operand& argument, const Passed& formal, bool is_result) {
  const auto refuse = [&](const std::string& found) {
    // Compilers give each argument a line, which says nothing without the call.
    const auto* const line_end = std::find(context.text.begin() + context.position, context.text.end(), '\n');
    context.error("call-mismatch", argument.name.begin() < line_end ? argument.name : std::string_view(),
                  fmt::format("{} is {}, but {} is {}", formal.name == "_" ? "the parameter" : quoted(formal.name),
                              describe(formal), quoted(argument.name), found));
  };
  if (argument.kind == Kind::unresolved || (argument.kind == Kind::sink && is_result)) return;
  if (argument.is_literal() && !is_result) {
    const TypeClass wanted = class_of(formal.type);
    const bool fits = wanted == TypeClass::bits || (wanted == TypeClass::floating) == (argument.kind != Kind::integer);
    if (!fits || formal.is_array) refuse("a constant of another type");
    return;
  }
  const Variable* const variable = context.variable_of(argument);
  const bool is_plain = argument.selector().empty() && !argument.has_offset && !argument.inverted && !argument.negated;
  if (variable && variable->space == Space::reg) return;
  const bool is_param = variable && variable->space == Space::param;
  if (!is_plain || (argument.kind != Kind::reg && !is_param)) {
    return refuse("neither a register nor a .param variable");
  }
  if (context.is_parameter(argument) || context.is_result(argument))
    return refuse("this function's own, and must be copied first");
  const Passed actual = passed_as(*context.function, argument);
  const bool is_open = formal.is_array && formal.size == 0;
  const bool fits = actual.is_array == formal.is_array && (is_open || actual.size == formal.size) &&
                    actual.alignment == formal.alignment &&
                    (formal.is_array || formal.type == actual.type ||
                     (registers_for(formal.type, false, false) & set_of(actual.type)));
  if (!fits) refuse(describe(actual));
}

// `callee` is a Function, or the Label of a prototype.
template <class Callee>
void check_arguments(Context& context, const Operand* result_list, const Operand* argument_list, const Callee& callee) {
  const auto items = [](const Operand* list) { return list ? list->items : std::span<const Operand>(); };
  const std::span<const Operand> results = items(result_list), arguments = items(argument_list);
  const auto wrong_count = [&](size_t wanted, std::string_view noun, size_t given) {
    context.error("call-mismatch", {},
                  fmt::format("{} has {}, but this call has {}", quoted(callee.name), counted(wanted, noun), given));
  };
  if (results.size() != callee.results.size()) return wrong_count(callee.results.size(), "result", results.size());
  const size_t wanted = callee.parameters.size();
  if (arguments.size() != wanted && arguments.size() + 1 != wanted)
    return wrong_count(wanted, "parameter", arguments.size());
  const Prototype prototype = prototype_of(callee);
  // A last array of no size may be left out.
  if (arguments.size() < wanted && (!prototype.parameters.back().is_array || prototype.parameters.back().size != 0)) {
    return wrong_count(wanted, "parameter", arguments.size());
  }
  for (size_t i = 0; i < results.size(); ++i) check_argument(context, results[i], prototype.results[i], true);
  for (size_t i = 0; i < arguments.size(); ++i) check_argument(context, arguments[i], prototype.parameters[i], false);
}

// The function, among those that an indirect call lists, whose signature it is held to.
const Operand* first_listed(const Context& context, const Operand& list) {
  std::span<const Operand> targets;
  if (list.kind == Kind::label && context.function->labels[list.index].kind == Label::Kind::call_targets) {
    targets = context.function->labels[list.index].targets;
  } else if (const Variable* const table = context.variable_of(list); table && table->initializer) {
    targets = table->initializer->items;
  }
  return targets.empty() ? nullptr : &targets.front();
}

}  // namespace

void check_signature(Context& context, const Function& function, const Function* earlier) {
  context.position = function.position;
  if (earlier) check_repeat(context, function, *earlier);
  const Prototype prototype = prototype_of(function);
  check_parameters(context, prototype, function.directives, function.is_kernel);
  for (const Registers& registers : function.registers) check_registers(context, registers);
  for (const Variable& parameter : function.variables) {
    check_storage(context, parameter);
    if (!parameter.attributes.starts_with(".ptr")) continue;
    if (function.is_kernel)
      context.require("22", ".ptr", parameter.name);
    else
      invalid(context, parameter.attributes, "only a kernel's parameter takes `.ptr`");
  }
  if (function.linkage == Linkage::common) invalid(context, function.name, "only a .global variable can be .common");
  if (function.linkage == Linkage::weak) context.require("31", ".weak", function.name);
  if (function.linkage == Linkage::external && function.has_body) {
    invalid(context, function.name, "an .extern function cannot have a body", "declare it `.visible`");
  }
  if (!function.attributes.empty()) context.require("80/90", ".attribute", function.attributes);
  if (!function.is_kernel) return;
  if (!function.parameters.empty()) context.require("14", "a kernel's parameter list", function.name);
  if (!function.has_body && !function.directives.empty() && !function.damaged_header) {
    invalid(context, function.directives[0].name, "a kernel's directives must be followed by its body");
  }
  check_parameter_bytes(context, prototype);
}

void check_label(Context& context, const Label& label) {
  if (label.kind == Label::Kind::call_prototype) {
    context.require("21/20", ".callprototype", label.name);
    check_parameters(context, prototype_of(label), label.directives, false);
    for (const Variable& result : label.results) check_storage(context, result);
    for (const Variable& parameter : label.parameters) check_storage(context, parameter);
    return;
  }
  const bool is_branch = label.kind == Label::Kind::branch_targets;
  context.require(is_branch ? "60/30" : "21/20", is_branch ? ".branchtargets" : ".calltargets", label.name);
  for (const Operand& target : label.targets) {
    const bool is_right = is_branch
                              ? target.kind == Kind::label
                              : target.kind == Kind::function && !context.module->functions[target.index].is_kernel;
    if (is_right || target.kind == Kind::unresolved) continue;
    context.error("operand-kind", target.name,
                  quoted(target.name) + (is_branch ? " is not a label" : " is not a .func"));
  }
}

void check_call(Context& context, const Instruction& call) {
  std::span<const Operand> rest = call.operands;
  const auto take = [&](bool is_list) -> const Operand* {
    if (rest.empty() || (rest[0].kind == Kind::list) != is_list) return nullptr;
    return std::exchange(rest, rest.subspan(1)).data();
  };
  const Operand *const results = take(true), *const target = take(false), *const arguments = take(true),
                       *const through = take(false);
  const auto refuse = [&](std::string_view where, std::string message) {
    context.error("call-mismatch", where, std::move(message), "a call is `call (results), function, (arguments);`");
  };
  if (!target || !rest.empty()) return refuse(rest.empty() ? "" : rest[0].name, "these are not the operands of a call");
  if (target->kind == Kind::unresolved || (through && through->kind == Kind::unresolved)) return;
  const Operand* callee = target;
  if (through) {
    const TypeSet pointers = registers_for(Type::u64, false, false) | registers_for(Type::u32, false, false);
    if (target->kind != Kind::reg || target->has_selector ||
        !(pointers & set_of(context.function->declaration_of(target->index).type))) {
      return refuse(target->name, "a call through a prototype or list needs an address in a register");
    }
    if (through->kind == Kind::label && context.function->labels[through->index].kind == Label::Kind::call_prototype) {
      return check_arguments(context, results, arguments, context.function->labels[through->index]);
    }
    callee = first_listed(context, *through);
    if (!callee)
      return refuse(through->name, quoted(through->name) + " is neither a .callprototype nor a list of functions");
    if (callee->kind != Kind::function) return;
  }
  if (callee->kind != Kind::function || callee->has_offset || !callee->selector().empty() ||
      context.module->functions[callee->index].is_kernel) {
    return refuse(target->name, quoted(target->name) + (target->kind == Kind::reg
                                                            ? " is a register, so the call needs a .callprototype"
                                                            : " is not a .func"));
  }
  const Function& function = context.module->functions[callee->index];
  if (!function.damaged_header) check_arguments(context, results, arguments, function);
}

void check_alias(Context& context, const Directive& alias) {
  const auto refuse = [&](std::string message) { context.error("invalid-directive", alias.name, std::move(message)); };
  if (!context.require("63/30", ".alias", alias.name)) return;
  const auto is_function = [&](const Operand& name) {
    return name.kind == Kind::function && !context.module->functions[name.index].is_kernel;
  };
  if (std::ranges::any_of(alias.arguments,
                          [](const Operand& name) { return name.kind == Kind::unresolved && name.index; }))
    return;
  if (alias.arguments.size() != 2 || !std::ranges::all_of(alias.arguments, is_function)) {
    return refuse("`.alias` takes two .func functions that have been declared");
  }
  const Function &name = context.module->functions[alias.arguments[0].index],
                 &original = context.module->functions[alias.arguments[1].index];
  if (name.damaged_header || original.damaged_header) return;
  if (name.has_body) return refuse(quoted(name.name) + " has a body, so it cannot be an alias");
  if (!original.has_body || original.linkage == Linkage::weak)
    return refuse(quoted(original.name) + " must be defined here, and not .weak");
  if (difference(prototype_of(name), prototype_of(original)))
    refuse("an alias must have the signature of its original");
}

}  // namespace cuwhy::ptx
