#include "plan/plan.h"

#include <algorithm>

#include "plan/alignment.h"

namespace cuwhy::plan {
namespace {

using facts::Memory;
using ptx::Instruction;
using ptx::Opcode;
using ptx::Operand;
using ptx::Space;

// Matrix loads cannot share a test, and ptxas takes minutes over a function with thousands of them.
constexpr size_t most_warp_tests = 256;

std::optional<NamedArray> named_array(const Origin& origin) {
  if (origin.kind != Origin::Kind::variable) return std::nullopt;
  const ptx::Variable& variable = *origin.variable;
  if (variable.space == Space::global) return std::nullopt;
  Memory memory = is_dynamic_shared(variable) ? Memory::dynamic_shared : Memory::shared_variable;
  if (variable.space == Space::constant) memory = Memory::constant_variable;
  if (variable.space == Space::local)
    memory = origin.name.starts_with("__local_depot") ? Memory::local_frame : Memory::local_variable;
  return NamedArray{memory, origin.name, origin.size};
}

// Finds a function's accesses, and proves safe those that it can.
class AccessFinder {
 public:
  AccessFinder(const ptx::Module& module, Plan& plan, FunctionPlan& function)
      : module_(module),
        plan_(plan),
        function_(function),
        definitions_(sole_definitions(function.function)),
        alignments_(module, function.function, function.origins) {}

  void run() {
    std::vector<std::pair<StatementIndex, Access>> found;
    size_t by_whole_warps = 0;
    for_each_instruction(function_.function, [&](StatementIndex at, const Instruction& instruction) {
      if (has_untested_access(function_.function, instruction))
        plan_.untested.emplace(name_of(instruction.form->opcode));
      for (const Access& access : accesses_of(function_.function, instruction)) {
        found.emplace_back(at, access);
        by_whole_warps += access.warp_lanes != 0;
      }
    });
    for (const auto& [at, access] : found) {
      if (access.warp_lanes != 0 && by_whole_warps > most_warp_tests) {
        plan_.untested.emplace(name_of(instruction_in(function_.function.body[at])->form->opcode));
      } else {
        add(at, access);
      }
    }
  }

 private:
  void add(StatementIndex at, const Access& access) {
    CheckedAccess checked = {access, at, function_.origins.source_of(access)};
    checked.in_bounds = is_in_bounds(checked);
    const Alignments::Proof proof = alignments_.of(access);
    const bool from_argument =
        proof == Alignments::Proof::if_argument_is && (access.space == Space::global || access.space == Space::generic);
    checked.aligned = proof == Alignments::Proof::always || from_argument;
    if (from_argument) {
      uint32_t& needed = function_.argument_alignments[checked.source.index];
      needed = std::max(needed, access.alignment);
    }
    if (checked.in_bounds && checked.aligned) return;
    checked.doubtful = function_.origins.is_doubtful(checked.source);
    checked.whole_word = access.width == 4 && (is_rounded_to_word(access) || is_part_of_small_atomic(at));
    checked.site = plan_.sites.intern(site_of(function_, at, access, checked.source));
    checked.is_foreign = plan_.sites.all()[checked.site].is_foreign();
    function_.origins.require(checked.source);
    function_.accesses.push_back(checked);
  }

  bool is_in_bounds(const CheckedAccess& access) const {
    const Origin* origin = function_.origins.fixed_origin(access.source);
    if (origin && origin->kind == Origin::Kind::unbounded) return true;
    if (!origin || origin->kind != Origin::Kind::variable || access.stride) return false;
    const Operand& base = copied_operand(definitions_, *access.base);
    const int64_t offset = base.value + access.offset;
    return variable_named(module_, function_.function, base) && offset >= 0 &&
           static_cast<uint64_t>(offset) + access.width <= origin->size;
  }

  // The atomics with which smaller ones are built.
  bool is_part_of_small_atomic(StatementIndex at) const {
    const ptx::Form& form = *instruction_in(function_.function.body[at])->form;
    if (form.opcode == Opcode::ld) return form.has(".relaxed") || form.has(".acquire") || form.has(".volatile");
    return form.has(".cas") || form.has(".and") || form.has(".or") || form.has(".xor");
  }

  bool is_rounded_to_word(const Access& access) const {
    if (access.offset != 0 || !access.base) return false;
    const Operand& base = copied_operand(definitions_, *access.base);
    const Instruction* definition = is_register(base) ? definitions_[base.index] : nullptr;
    return definition && definition->form->opcode == Opcode::and_ && is_integer(definition->operands[2]) &&
           static_cast<int32_t>(definition->operands[2].value) == -4;
  }

  const ptx::Module& module_;
  Plan& plan_;
  FunctionPlan& function_;
  std::vector<const Instruction*> definitions_;
  Alignments alignments_;
};

// The register that `st.param [variable + offset]` stores, if this is such a store of 8 bytes.
const Operand* stored_in(const Instruction& store, const Operand& variable, int64_t offset) {
  if (store.form->opcode != Opcode::st || store.form->space() != Space::param || address_bits(store.form->type()) != 64)
    return nullptr;
  const Operand& address = store.operands[0];
  if (address.items.empty() || address.items[0].kind != variable.kind || address.items[0].index != variable.index)
    return nullptr;
  const int64_t element = (offset - address.value) / 8;
  if (offset < address.value || (offset - address.value) % 8 != 0 || element >= store.form->vector) return nullptr;
  return store.form->vector == 1 ? &store.operands[1] : &store.operands[1].items[element];
}

// Doubt does not travel with bounds, so doubtful ones stay behind.
Source bounds_to_pass(FunctionPlan& function, const Operand& value) {
  const Source source = function.origins.source_of(value);
  return function.origins.is_doubtful(source) ? Source{} : source;
}

Source argument_bounds(FunctionPlan& caller, StatementIndex call, const Origin& parameter) {
  const std::span<const Operand> arguments = parts_of_call(*instruction_in(caller.function.body[call])).arguments;
  if (parameter.index >= arguments.size()) return {};
  const Operand& argument = arguments[parameter.index];
  if (argument.kind != Operand::Kind::local) return bounds_to_pass(caller, argument);
  for (StatementIndex at = call; at-- > 0;) {
    if (std::holds_alternative<ptx::DefineLabel>(caller.function.body[at].what)) break;
    const Instruction* instruction = instruction_in(caller.function.body[at]);
    if (!instruction) continue;
    if (instruction->form->opcode == Opcode::call) break;
    if (const Operand* value = stored_in(*instruction, argument, parameter.offset))
      return bounds_to_pass(caller, *value);
  }
  return {};
}

void find_calls(Plan& plan, FunctionPlan& caller) {
  for_each_instruction(caller.function, [&](StatementIndex at, const Instruction& instruction) {
    if (instruction.form->opcode != Opcode::call || !parts_of_call(instruction).is_direct()) return;
    CallPlan& call = caller.calls[at] = {.callee = parts_of_call(instruction).target->index};
    const Site site = {.lines = caller.lines.lines_of(at), .function = std::string(caller.function.name)};
    if (!site.is_foreign()) call.site = plan.sites.intern(site);
  });
  for (uint32_t index = 0; index < caller.origins.size(); index++)
    if (caller.origins[index].kind == Origin::Kind::result)
      caller.calls[caller.origins[index].index].result = {Source::Kind::origin, index};
}

bool make_it_return_bounds(FunctionPlan& callee) {
  const ptx::Function& function = callee.function;
  if (callee.returns_bounds || function.results.size() != 1 || function.results[0].kind != Operand::Kind::local)
    return false;
  for_each_instruction(function, [&](StatementIndex at, const Instruction& instruction) {
    const bool stores_result = instruction.form->opcode == Opcode::st && instruction.form->space() == Space::param &&
                               instruction.operands[0].items[0].kind == Operand::Kind::local &&
                               instruction.operands[0].items[0].index == function.results[0].index;
    if (!stores_result) return;
    const Operand* value = stored_in(instruction, function.results[0], 0);
    callee.origins.require(callee.returns[at] = value ? bounds_to_pass(callee, *value) : Source{});
  });
  return callee.returns_bounds = true;
}

void list_bounded_parameters(FunctionPlan& function) {
  function.bounded_parameters.clear();
  for (uint32_t index = 0; index < function.origins.size(); index++)
    if (function.origins[index].kind == Origin::Kind::parameter &&
        function.origins.is_required({Source::Kind::origin, index}))
      function.bounded_parameters.push_back(index);
}

// What a callee needs of its arguments the caller must give, which it may in turn need from its own callers.
void pass_bounds_through_calls(Plan& plan) {
  for (bool changed = true; changed;) {
    changed = false;
    for (auto& [index, function] : plan.functions) list_bounded_parameters(function);
    for (auto& [index, caller] : plan.functions) {
      for (auto& [at, call] : caller.calls) {
        const auto found = plan.functions.find(call.callee);
        if (found == plan.functions.end() || !found->second.extended) continue;
        FunctionPlan& callee = found->second;
        call.bounds.clear();
        for (const uint32_t parameter : callee.bounded_parameters) {
          call.bounds.push_back(argument_bounds(caller, at, callee.origins[parameter]));
          changed |= caller.origins.require(call.bounds.back());
        }
        if (caller.origins.is_required(call.result)) changed |= make_it_return_bounds(callee);
      }
    }
  }
}

// Functions that call nothing are taken away until none is left, or only cycles are.
bool has_cycle_of_calls(const Plan& plan) {
  std::set<uint32_t> left = plan.reach.functions;
  const auto is_leaf = [&](uint32_t index) {
    const auto function = plan.functions.find(index);
    return function == plan.functions.end() || std::ranges::none_of(function->second.calls, [&](const auto& call) {
             return left.contains(call.second.callee);
           });
  };
  while (std::erase_if(left, is_leaf) != 0) continue;
  return !left.empty();
}

void find_jump_targets(FunctionPlan& plan) {
  const auto note = [&](const Operand& operand) {
    if (operand.kind == Operand::Kind::label) plan.jumped_to.insert(operand.index);
  };
  for_each_instruction(plan.function, [&](StatementIndex, const Instruction& instruction) {
    std::ranges::for_each(instruction.operands, note);
  });
  for (const ptx::Label& label : plan.function.labels) std::ranges::for_each(label.targets, note);
}

void find_regions(FunctionPlan& plan) {
  const std::vector<ptx::Statement>& body = plan.function.body;
  const auto label_at = [&](StatementIndex at) { return std::get_if<ptx::DefineLabel>(&body[at].what); };
  const auto in_span = [&](StatementIndex at) {
    return label_at(at) ? !plan.jumped_to.contains(label_at(at)->index) : is_movable(plan.function, body[at]);
  };
  for (Span span; span.begin < body.size(); span.begin = span.end + 1) {
    for (span.end = span.begin; span.end < body.size() && in_span(span.end);) span.end++;
    if (const auto [first, last] = accesses_in(plan.accesses, span); first == last) continue;
    Region& region = plan.regions.emplace_back(Region{span});
    if (const ptx::DefineLabel* label = span.begin > 0 ? label_at(span.begin - 1) : nullptr)
      region.loop = plan_loop(plan.function, plan.origins, plan.accesses, label->index, span);
    region.phases = schedule(plan.function, plan.origins, plan.accesses, span,
                             region.loop ? region.loop->hoisted_accesses : std::span<const uint32_t>());
  }
}

}  // namespace

Site site_of(const FunctionPlan& function, StatementIndex at, const Access& access, Source source) {
  Site site = {.lines = function.lines.lines_of(at),
               .function = std::string(function.function.name),
               .direction = access.direction,
               .width = access.width,
               .loaded_pointer = function.origins.may_be_loaded(source)};
  if (const Origin* origin = function.origins.fixed_origin(source)) {
    site.array = named_array(*origin);
    if (origin->kind == Origin::Kind::parameter && function.function.is_kernel) {
      site.parameter = static_cast<int32_t>(origin->index);
      site.parameter_offset = static_cast<int32_t>(origin->offset);
    }
  }
  return site;
}

bool is_dynamic_shared(const ptx::Variable& variable) {
  return variable.space == Space::shared && variable.linkage == ptx::Linkage::external;
}

Result<std::unique_ptr<Plan>> make_plan(const ptx::Module& module, std::span<const uint32_t> kernels) {
  Result<Reach> reach = reach_of(module, kernels);
  if (!reach) return failure(reach.error());
  auto plan = std::make_unique<Plan>(Plan{std::move(*reach), frame_layouts(module)});
  for (const uint32_t index : plan->reach.functions) {
    const ptx::Function& function = module.functions[index];
    if (!function.has_body) continue;
    const bool extended = !function.is_kernel && !plan->reach.address_taken.contains(index);
    FunctionPlan& added =
        plan->functions
            .emplace(index, FunctionPlan{function, {module, function, plan->frames}, {module, function}, extended})
            .first->second;
    AccessFinder(module, *plan, added).run();
    find_calls(*plan, added);
  }
  pass_bounds_through_calls(*plan);
  plan->may_recurse = !plan->reach.address_taken.empty() || has_cycle_of_calls(*plan);
  for (auto& [index, function] : plan->functions) {
    find_jump_targets(function);
    find_regions(function);
    for (uint32_t origin = 0; origin < function.origins.size(); origin++)
      if (const auto array = named_array(function.origins[origin]);
          array && function.origins.is_required({Source::Kind::origin, origin}))
        plan->arrays.insert(*array);
  }
  return plan;
}

}  // namespace cuwhy::plan
