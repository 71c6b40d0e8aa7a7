// The module's header, and variables with their initialisers.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "ptx/special_registers.h"
#include "ptx/spelling.h"
#include "ptx/validate/context.h"
#include "support/text.h"
#include "target/drivers.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;

constexpr auto kOptions = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"texmode_unified", "15"}, {"texmode_independent", "15"}, {"debug", "30"}, {"map_f64_to_f32", "~10/13"}});

void invalid(Context& context, std::string_view where, std::string message, std::string help = {}) {
  context.error("invalid-declaration", where, std::move(message), std::move(help));
}

std::string_view word_at(const Context& context, Position position) {
  const std::string_view rest = context.text.substr(position);
  return rest.substr(0, rest.find_first_not_of("0123456789."));
}

void check_version(Context& context) {
  const Module& module = *context.module;
  if (module.version_position == 0) return;
  // A later version that some driver knows is checked by the rules of our newest.
  if (is_known_version(module.version) ||
      (module.version > kNewestVersion && target::first_driver_for_ptx(module.version))) {
    context.dialect.version = module.version;
    return;
  }
  const std::string_view written = word_at(context, module.version_position);
  context.error("unknown-version", written,
                fmt::format("no driver that cuwhy knows has PTX {}; the newest is {}", written,
                            target::ptx_version(target::known_drivers().back().ptx)),
                "declare the oldest version that has what you use");
}

void check_target(Context& context, std::string_view name, bool is_first) {
  const auto* option = std::ranges::find(kOptions, name, &std::pair<std::string_view, std::string_view>::first);
  if (option != kOptions.end() && !is_first) {
    context.require(option->second, name, name);
    const auto& targets = context.module->targets;
    if (name != "texmode_independent" || context.dialect.independent_textures) return;
    context.dialect.independent_textures = true;
    if (std::ranges::count(targets, "texmode_unified")) invalid(context, name, "a module has only one texturing mode");
    return;
  }
  const std::optional<target::Arch> arch = target::parse_arch(name);
  if (!arch || !first_version_of(*arch)) {
    NearestWord meant(name);
    for (const auto& [word, gate] : kOptions) meant.offer(word);
    if (name.starts_with("sm") && !arch)
      meant.offer("sm_" + std::string(name.substr(std::min(name.size(), name.find_first_of("123456789")))));
    context.error("unknown-target", name, "expected a target such as `sm_80`, but found " + quoted(name), meant.help());
    return;
  }
  context.dialect.arch = *arch;
  // With the version at fault, what else needs a newer one would only repeat that.
  if (!context.require(std::to_string(first_version_of(*arch)), name, name))
    context.dialect.version = first_version_of(*arch);
}

void check_element_type(Context& context, std::string_view name, Type type, uint32_t vector, Space space) {
  if (type == Type::pred && (space != Space::reg || vector > 1)) {
    invalid(context, name, "a predicate can only be a single register");
  } else if (vector * width_of(type) > 128) {
    invalid(context, name, fmt::format("a vector has at most 128 bits, but this has {}", vector * width_of(type)));
  } else if (type == Type::b128) {
    context.require("83/70", ".b128", name);
  } else if (type == Type::f16x2) {
    context.require("42/53", ".f16x2", name);
  }
}

void check_opaque(Context& context, const Variable& variable) {
  if (context.function || variable.space != Space::global) {
    return invalid(context, variable.name,
                   fmt::format("a {} must be a .global variable at module scope, or a kernel's parameter",
                               name_of(variable.type)));
  }
  context.require("15", name_of(variable.type), variable.name);
  if (variable.type == Type::samplerref && !context.dialect.independent_textures) {
    invalid(context, variable.name, "a sampler needs `.target texmode_independent`");
  }
}

class InitializerCheck {
 public:
  InitializerCheck(Context& context, const Variable& variable) : context_(context), variable_(variable) {}

  // False after the first mistake.
  bool check(const Operand& value, size_t depth) {
    const size_t dimensions = variable_.dimensions.size();
    const bool wants_list = depth < dimensions + (variable_.vector > 1);
    if (wants_list != (value.kind == Kind::vector)) {
      return fail(value, wants_list ? "expected a list in braces here" : "expected a single value here, not a list");
    }
    if (!wants_list) return element(value, false);
    const uint64_t room = depth < dimensions ? variable_.dimensions[depth] : variable_.vector,
                   count = value.element_count();
    if (room ? count > room || (depth == dimensions && count < room) : count == 0) {
      return fail(value, fmt::format("this list has {} elements, but {} has {}", count, quoted(variable_.name),
                                     room ? std::to_string(room) : "no size without them"));
    }
    return std::ranges::all_of(value.items, [&](const Operand& item) { return check(item, depth + 1); });
  }

 private:
  bool fail(const Operand& value, std::string message, std::string help = {}) {
    context_.error("invalid-initializer", value.name, std::move(message), std::move(help));
    return false;
  }

  bool wrong_type(const Operand& value, std::string_view what, std::string help = {}) {
    return fail(value,
                fmt::format("{} is {}, but {} holds {}", quoted(value.name), what, quoted(variable_.name),
                            name_of(variable_.type)),
                std::move(help));
  }

  bool element(const Operand& value, bool is_masked) {
    const TypeClass type_class = class_of(variable_.type);
    if (value.kind == Kind::integer) {
      return type_class != TypeClass::floating ||
             wrong_type(value, "an integer", fmt::format("write `{}.0`", value.value));
    }
    if (value.is_literal()) {
      return type_class == TypeClass::floating || type_class == TypeClass::bits || wrong_type(value, "not an integer");
    }
    if (value.kind != Kind::byte_mask) return address(value, is_masked);
    const auto mask = static_cast<uint64_t>(value.value);
    if (mask == 0 || mask != uint64_t{0xff} << (std::countr_zero(mask) & ~7))
      return fail(value, "a mask must select one whole byte, as 0xFF00 does");
    return context_.require(value.items[0].is_literal() ? "73" : "71", "a mask in an initialiser", value.name) &&
           element(value.items[0], true);
  }

  bool address(const Operand& value, bool is_masked) {
    const Operand& symbol = value.kind == Kind::generic ? value.items[0] : value;
    if (symbol.kind == Kind::unresolved) {
      if (symbol.index == 0) report_undeclared(context_, std::array{&symbol});
      return true;
    }
    const Variable* const pointee = context_.variable_of(symbol);
    const bool is_function = value.kind == Kind::function && value.value == 0;
    if (!is_function && (!pointee || (pointee->space != Space::global && pointee->space != Space::constant))) {
      return fail(value, "an initialiser can hold the address of a .global or .const variable, or of a function, only");
    }
    if (!is_masked && variable_.type != Type::u32 && variable_.type != Type::u64) {
      return wrong_type(value, "an address", "declare it as `.u64`");
    }
    return value.kind != Kind::generic || context_.require("31", "generic()", value.name);
  }

  Context& context_;
  const Variable& variable_;
};

void check_initializer(Context& context, const Variable& variable) {
  const auto refuse = [&](std::string_view what) {
    context.error("invalid-initializer", variable.name, fmt::format("{} variable cannot have an initialiser", what));
  };
  if (variable.linkage == Linkage::external) return refuse("an .extern");
  if (variable.space != Space::global && variable.space != Space::constant)
    return refuse(fmt::format("a {}", name_of(variable.space)));
  if (variable.type == Type::f16 || variable.type == Type::f16x2)
    return refuse(fmt::format("an {}", name_of(variable.type)));
  if (class_of(variable.type) != TypeClass::opaque) InitializerCheck(context, variable).check(*variable.initializer, 0);
}

void check_space(Context& context, const Variable& variable) {
  const std::string_view name = variable.name;
  if (variable.space == Space::tex) context.require("~15", ".tex", name);
  if (!context.function && variable.space == Space::param)
    invalid(context, name, "a .param variable cannot be at module scope");
  if (!context.function && (variable.space == Space::reg || variable.space == Space::local)) {
    context.require("~30", fmt::format("{} at module scope", name_of(variable.space)), name);
  }
  if (variable.attributes.starts_with('[')) context.require("~22", "a constant bank", name);
  if (variable.linkage == Linkage::weak) context.require("31", ".weak", name);
  if (variable.linkage == Linkage::common) context.require("50/20", ".common", name);
  if (variable.managed) context.require("40/30", ".managed", name);
  const bool must_be_global = variable.linkage == Linkage::common || variable.attributes.starts_with(".attribute");
  if (must_be_global && variable.space != Space::global) {
    invalid(context, name,
            fmt::format("only a .global variable can be {}", variable.managed                      ? ".managed"
                                                             : variable.linkage == Linkage::common ? ".common"
                                                                                                   : ".unified"));
  }
}

void check_repeat(Context& context, const Variable& variable, const Variable& earlier) {
  if (variable.linkage != Linkage::external && earlier.linkage != Linkage::external) {
    context.error("duplicate-name", variable.name, quoted(variable.name) + " is already defined");
    return;
  }
  const bool is_sized = variable.size() && earlier.size();
  if (variable.type != earlier.type || variable.vector != earlier.vector ||
      variable.dimensions.size() != earlier.dimensions.size() || (is_sized && variable.size() != earlier.size())) {
    invalid(context, variable.name, quoted(variable.name) + " was declared before with another type or size");
  } else if (variable.linkage == Linkage::internal) {
    invalid(context, variable.name, quoted(variable.name) + " was declared .extern", "define it as `.visible`");
  }
}

}  // namespace

void check_header(Context& context) {
  const Module& module = *context.module;
  check_version(context);
  for (size_t i = 0; i < module.targets.size(); ++i) check_target(context, module.targets[i], i == 0);
  if (module.address_size_position == 0) return;
  const std::string_view size = word_at(context, module.address_size_position);
  if (!context.require("23", ".address_size", size) || module.address_size == 64) return;
  context.error("address-size", size,
                module.address_size == 32 ? "drivers no longer load 32-bit PTX" : "the address size must be 32 or 64",
                "write `.address_size 64`, and keep global addresses in 64-bit registers");
}

void check_storage(Context& context, const Variable& variable) {
  check_element_type(context, variable.name, variable.type, variable.vector, variable.space);
  const bool is_packed = variable.vector > 1 || variable.type == Type::f16x2;
  if (variable.space == Space::param && is_packed && variable.dimensions.empty()) {
    invalid(context, variable.name, "a .param variable cannot be a vector", "declare it as an array of `.b8`");
  }
  if (std::find(variable.dimensions.begin() + !variable.dimensions.empty(), variable.dimensions.end(), 0) !=
      variable.dimensions.end()) {
    invalid(context, variable.name, "only an array's first size can be left open");
  }
}

void check_variable(Context& context, const Variable& variable, const Variable* earlier) {
  context.position = variable.position;
  if (earlier) check_repeat(context, variable, *earlier);
  if (!context.function && find_special_register(variable.name) && variable.linkage != Linkage::external) {
    context.error("duplicate-name", variable.name, quoted(variable.name) + " is a special register");
  }
  check_space(context, variable);
  check_storage(context, variable);
  if (class_of(variable.type) == TypeClass::opaque) check_opaque(context, variable);
  if (variable.initializer) return check_initializer(context, variable);
  if (!variable.dimensions.empty() && variable.dimensions[0] == 0 && variable.linkage != Linkage::external) {
    invalid(context, variable.name, quoted(variable.name) + " has no size",
            "give it a size or an initialiser, or declare it `.extern`");
  }
}

void check_shared_bytes(Context& context, uint64_t at_module_scope) {
  const uint64_t limit = context.dialect.arch.scope == target::Arch::Scope::portable ? 48 << 10 : 227 << 10;
  const auto bytes_of = [](const Variable& variable) -> uint64_t {
    const bool counts = variable.space == Space::shared && variable.linkage != Linkage::external;
    return counts ? std::min<uint64_t>(variable.size(), UINT32_MAX) : 0;
  };
  uint64_t declared = at_module_scope, used = 0;
  for (const Variable& variable : context.function->variables) declared += bytes_of(variable);
  if (declared <= limit) return;
  std::set<const Variable*> named;
  for (const Statement& statement : context.function->body) {
    const auto* instruction = std::get_if<Instruction>(&statement.what);
    for (const Operand& operand : instruction ? instruction->operands : std::span<const Operand>()) {
      const Variable* const variable =
          context.variable_of(operand.kind == Kind::address && !operand.items.empty() ? operand.items[0] : operand);
      if (!variable || !named.insert(variable).second) continue;
      used += bytes_of(*variable);
      if (used <= limit) continue;
      return invalid(context, variable->name,
                     fmt::format("with {}, {} uses {} bytes of static shared memory, but the limit is {}",
                                 quoted(variable->name), quoted(context.function->name), grouped(used), grouped(limit)),
                     "declare it `.extern .shared` with no size, and give the size at the launch");
    }
  }
}

void check_registers(Context& context, const Registers& registers) {
  if (class_of(registers.type) == TypeClass::opaque)
    invalid(context, registers.name, "a register cannot hold a reference", "use `.u64`");
  check_element_type(context, registers.name, registers.type, registers.vector, Space::reg);
}

}  // namespace cuwhy::ptx
