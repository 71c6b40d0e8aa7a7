#include "cpu/engine/program.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

#include "cpu/engine/decoder.h"
#include "facts/foreign.h"
#include "facts/obstacle.h"
#include "plan/sites.h"
#include "ptx/parser.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::cpu {
namespace {

using Kind = ptx::Operand::Kind;

template <class Visit>
void visit_nested(const ptx::Operand& operand, const Visit& visit) {
  visit(operand);
  for (const ptx::Operand& item : operand.items) visit_nested(item, visit);
}

// Calls `visit(instruction, operand)` for every operand, at any depth.
template <class Visit>
void visit_operands(const ptx::Function& function, const Visit& visit) {
  for (const ptx::Statement& statement : function.body) {
    const auto* instruction = std::get_if<ptx::Instruction>(&statement.what);
    if (instruction == nullptr) continue;
    for (const ptx::Operand& operand : instruction->operands)
      visit_nested(operand, [&](const ptx::Operand& inner) { visit(*instruction, inner); });
  }
}

std::vector<u32> find_indirect_targets(const Program& program) {
  std::set<u32> targets;
  const auto note = [&](const ptx::Operand& operand) {
    if (operand.kind == Kind::function) targets.insert(program.definition_of(operand.index));
  };
  for (const ptx::Variable& variable : program.module.variables)
    if (variable.initializer != nullptr) visit_nested(*variable.initializer, note);
  for (const ptx::Function& function : program.module.functions) {
    visit_operands(function, [&](const ptx::Instruction& instruction, const ptx::Operand& operand) {
      if (instruction.form->opcode != ptx::Opcode::call) note(operand);
    });
  }
  std::erase_if(targets, [&](u32 index) { return program.module.functions[index].is_kernel; });
  return {targets.begin(), targets.end()};
}

u64 initial_bits(const Program& program, const ptx::Operand& operand, ptx::Type type) {
  switch (operand.kind) {
    case Kind::variable: return program.addresses[operand.index] + operand.value;
    case Kind::function: return Program::address_of_function(operand.index);
    case Kind::generic: return initial_bits(program, operand.items[0], type) + operand.value;
    case Kind::byte_mask: {
      const auto mask = static_cast<u64>(operand.value);
      return mask == 0 ? 0 : (initial_bits(program, operand.items[0], ptx::Type::u64) & mask) >> std::countr_zero(mask);
    }
    default: return literal_bits(operand, type);
  }
}

// Writes `value` to `room`, which holds the part of the variable that starts at dimension `depth`.
void initialize(const Program& program, const ptx::Variable& variable, const ptx::Operand& value, std::span<char> room,
                size_t depth) {
  const size_t element = ptx::size_of(variable.type);
  if (value.kind != Kind::vector) {
    const u64 bits = initial_bits(program, value, variable.type);
    std::memcpy(room.data(), &bits, std::min({element, sizeof bits, room.size()}));
    return;
  }
  size_t row = depth < variable.dimensions.size() ? element * variable.vector : element;
  for (size_t inner = depth + 1; inner < variable.dimensions.size(); ++inner) row *= variable.dimensions[inner];
  for (const ptx::Operand& item : value.items) {
    const size_t size = std::min(item.kind == Kind::vector ? row : element, room.size());
    initialize(program, variable, item, room.first(size), depth + 1);
    room = room.subspan(size);
  }
}

bool is_dynamic(const ptx::Variable& variable) { return variable.size() == 0; }

}  // namespace

u64 literal_bits(const ptx::Operand& literal, ptx::Type type) {
  if (type == ptx::Type::pred) return literal.value != 0 ? all_lanes : 0;
  if (type != ptx::Type::f32 && type != ptx::Type::f64) {
    const bool narrowed = literal.kind == Kind::f64 && ptx::size_of(type) == 4;
    return narrowed ? literal_bits(literal, ptx::Type::f32) : literal.value;
  }
  if (literal.kind == (type == ptx::Type::f32 ? Kind::f32 : Kind::f64)) return literal.value;
  const double number = literal.kind == Kind::f64   ? std::bit_cast<double>(literal.value)
                        : literal.kind == Kind::f32 ? std::bit_cast<float>(static_cast<u32>(literal.value))
                                                    : static_cast<double>(literal.value);
  return type == ptx::Type::f64 ? std::bit_cast<u64>(number) : std::bit_cast<u32>(static_cast<float>(number));
}

Result<std::shared_ptr<Program>> Program::load(std::string text, const Place& place) {
  auto program = std::make_shared<Program>();
  program->text = std::move(text);
  Result<ptx::Module> parsed = ptx::parse(program->text);
  if (!parsed) return failure(parsed.error());
  program->module = std::move(*parsed);
  program->indirect_targets = find_indirect_targets(*program);

  std::vector<size_t> unset;
  for (const ptx::Variable& variable : program->module.variables) {
    const bool placed = variable.space != ptx::Space::shared && variable.space != ptx::Space::local &&
                        variable.linkage != ptx::Linkage::external;
    const Placement placement = placed ? place(variable) : Placement{.fresh = false};
    if (placement.fresh) unset.push_back(program->addresses.size());
    program->addresses.push_back(placement.address);
  }
  for (const size_t index : unset) {
    const ptx::Variable& variable = program->module.variables[index];
    if (variable.initializer == nullptr) continue;
    char* const bytes = forever<AddressSpace>().backing(program->addresses[index]);
    initialize(*program, variable, *variable.initializer, {bytes, variable.size()}, 0);
  }
  return program;
}

u32 Program::target_sm() const {
  u32 sm = 0;
  for (const std::string_view target : module.targets)
    if (target.starts_with("sm_")) std::from_chars(target.data() + 3, target.data() + target.size(), sm);
  return sm;
}

u64 Program::constant_bytes() const {
  return std::accumulate(module.variables.begin(), module.variables.end(), u64{0}, [](u64 sum, const auto& variable) {
    return variable.space == ptx::Space::constant ? sum + variable.size() : sum;
  });
}

u32 Program::definition_of(u32 function) const {
  if (module.functions[function].has_body) return function;
  for (const ptx::Directive& directive : module.directives) {
    if (directive.name != ".alias" || directive.arguments.size() != 2) continue;
    const ptx::Function* const target = module.find_function(directive.arguments[1].name);
    if (target != nullptr && directive.arguments[0].name == module.functions[function].name)
      return target - module.functions.data();
  }
  return function;
}

std::optional<u32> Program::function_at(u64 address) const {
  const u64 index = address / 16 - 1;
  if (address % 16 != 0 || index >= module.functions.size()) return std::nullopt;
  const u32 function = definition_of(index);
  return std::ranges::binary_search(indirect_targets, function) ? std::optional(function) : std::nullopt;
}

Kernel::Kernel(std::shared_ptr<const Program> program, u32 function, const target::Gpu& gpu)
    : reserved_shared(gpu.sm >= 80 ? 1024 : 0),
      program_(std::move(program)),
      function_(function),
      routines_(program_->module.functions.size()) {
  name = this->function().name;
  lay_out_parameters();
  lay_out_shared_memory();
  for (const ptx::Variable& variable : this->function().variables)
    if (variable.space == ptx::Space::local) local_bytes += variable.size();
}

std::optional<Extent> Kernel::directive(std::string_view directive_name) const {
  const auto& directives = function().directives;
  const auto found = std::ranges::find(directives, directive_name, &ptx::Directive::name);
  if (found == directives.end()) return std::nullopt;
  Extent extent;
  for (size_t axis = 0; axis < std::min<size_t>(3, found->arguments.size()); ++axis)
    extent.size[axis] = found->arguments[axis].value;
  return extent;
}

void Kernel::lay_out_parameters() {
  std::set<u32> indices;
  for (const ptx::Operand& operand : function().parameters) {
    if (operand.kind != Kind::local) continue;
    const ptx::Variable& variable = function().variables[operand.index];
    parameters.push_back({round_up(parameter_bytes, std::max(1U, variable.effective_alignment())), variable.size()});
    parameter_bytes = parameters.back().offset + variable.size();
    indices.insert(operand.index);
  }
  visit_operands(function(), [&](const ptx::Instruction& instruction, const ptx::Operand& operand) {
    if (operand.kind == Kind::local && indices.contains(operand.index) && instruction.form->opcode != ptx::Opcode::ld)
      takes_parameter_address = true;
  });
}

std::vector<u32> Kernel::reachable_functions() const {
  std::vector<u32> found{function_};
  std::set<u32> seen{function_};
  const auto add = [&](u32 index) {
    if (seen.insert(index).second) found.push_back(index);
  };
  bool calls_indirectly = false;
  for (size_t next = 0; next < found.size(); ++next) {  // NOLINT(modernize-loop-convert): `found` grows
    visit_operands(program_->module.functions[found[next]], [&](const auto& instruction, const ptx::Operand& operand) {
      if (instruction.form->opcode != ptx::Opcode::call) return;
      if (operand.kind == Kind::function) add(program_->definition_of(operand.index));
      const bool names_targets = operand.kind == Kind::label || operand.kind == Kind::variable;
      if (names_targets && !std::exchange(calls_indirectly, true))
        std::ranges::for_each(program_->indirect_targets, add);
    });
  }
  return found;
}

// Static variables come first, and all the dynamic arrays start together after them.
void Kernel::lay_out_shared_memory() {
  std::vector<const ptx::Variable*> used;
  for (const u32 index : reachable_functions()) {
    const ptx::Function& user = program_->module.functions[index];
    visit_operands(user, [&](const ptx::Instruction&, const ptx::Operand& operand) {
      if (operand.kind != Kind::variable && operand.kind != Kind::local) return;
      const auto& variable = (operand.kind == Kind::local ? user.variables : program_->module.variables)[operand.index];
      if (variable.space == ptx::Space::shared && shared_addresses_.emplace(&variable, 0).second)
        used.push_back(&variable);
    });
  }
  u64 end = reserved_shared;
  u64 dynamic_alignment = 1;
  for (const ptx::Variable* variable : used) {
    const u64 alignment = std::max(1U, variable->effective_alignment());
    if (is_dynamic(*variable)) {
      dynamic_alignment = std::max({dynamic_alignment, alignment, u64{16}});
    } else {
      shared_addresses_[variable] = end = round_up(end, alignment);
      end += variable->size();
    }
  }
  end = round_up(end, dynamic_alignment);
  for (const ptx::Variable* variable : used)
    if (is_dynamic(*variable)) shared_addresses_[variable] = end;
  static_shared = end - reserved_shared;
}

const Routine& Kernel::routine(u32 function) {
  if (const Routine* ready = routines_[function]) return *ready;
  const std::lock_guard lock(decoding_);
  if (routines_[function] == nullptr) routines_[function] = decoded_.emplace_back(decode(*this, function)).get();
  return *routines_[function];
}

void Kernel::report(const std::string& problem, const Routine& routine, const Op& op) const {
  const ptx::Function& function = program_->module.functions[routine.function];
  std::vector<facts::SourceLine> lines;
  if (op.statement < function.body.size()) lines = plan::LineTable(program_->module, function).lines_of(op.statement);
  lines.emplace_back();
  const auto line = std::ranges::find_if_not(lines, facts::is_foreign_source, &facts::SourceLine::file);
  facts::report_obstacle(fmt::format("kernel `{}` {}", demangled(name), problem),
                         "run it on a GPU, with `--device gpu`", line->file, line->line);
}

}  // namespace cuwhy::cpu
