#include "gpu/lower.h"

#include <algorithm>
#include <charconv>

#include "gpu/abi.h"
#include "gpu/function_writer.h"
#include "gpu/routines.h"
#include "gpu/watch.h"
#include "ptx/printer.h"

namespace cuwhy::gpu {
namespace {

using ptx::Operand;
using ptx::Space;

constexpr uint32_t most_parameter_bytes = 4096;

uint32_t rounded_up(uint32_t offset, uint32_t alignment) { return (offset + alignment - 1) / alignment * alignment; }

class ModuleWriter {
 public:
  ModuleWriter(const ptx::Module& module, const Request& request, plan::Plan& plan)
      : module_(module), request_(request), plan_(plan), plans_{plan} {
    if (request.tests_meetings) plans_.meetings = plan::find_meetings(plan, target_sm());
    lowered_.suspects = plans_.meetings.suspects;
    lowered_.meeting_obstacle = plans_.meetings.obstacle;
    if (!request.finds_usage && !request.tracks) return;
    plan::Tracking tracking = plan::plan_tracking(plan);
    lowered_.usage = tracking.usage;
    if (request.tracks && tracking.usage.obstacle.empty()) plans_.tracking = std::move(tracking);
  }

  Lowered write(const std::function<bool(const std::string&)>& can_share) {
    linking_.constants_by_address = request_.constants_by_address || any_instruction(takes_generic_constant_address);
    place_variables(can_share);
    std::string declarations, definitions;
    for (const uint32_t index : plan_.reach.functions) {
      const auto function = plan_.functions.find(index);
      if (function == plan_.functions.end()) {
        ptx::Printer{declarations}.declaration(module_.functions[index]);
        continue;
      }
      const bool is_kernel = function->second.function.is_kernel;
      const FunctionText text = write_function(module_, linking_, plans_, function->second,
                                               is_kernel ? describe_kernel(function->second) : KernelLimits{});
      if (!is_kernel) declarations += text.declaration;
      definitions += text.definition;
      lowered_.looks_up |= may_look_up(function->second);
    }
    write_header();
    lowered_.ptx += declarations;
    write_variables();
    write_routines(definitions);
    lowered_.ptx += definitions;
    lowered_.sites = plan_.sites.all();
    lowered_.may_recurse = plan_.may_recurse;
    lowered_.arrays.assign(plan_.arrays.begin(), plan_.arrays.end());
    lowered_.untested.assign(plan_.untested.begin(), plan_.untested.end());
    return std::move(lowered_);
  }

 private:
  template <class Predicate>
  bool any_instruction(Predicate holds) const {
    bool found = false;
    for (const auto& [index, function] : plan_.functions)
      plan::for_each_instruction(function.function, [&](plan::StatementIndex, const ptx::Instruction& instruction) {
        found |= holds(instruction);
      });
    return found;
  }

  // Such an address may be stored and outlive the launch, so it must be the original's.
  static bool takes_generic_constant_address(const ptx::Instruction& instruction) {
    return instruction.form->opcode == ptx::Opcode::cvta && instruction.form->space() == Space::constant;
  }

  static bool reads_driver_register(const ptx::Instruction& instruction) {
    return std::ranges::any_of(instruction.operands,
                               [](const Operand& operand) { return operand.name.starts_with("%envreg"); });
  }

  static bool may_look_up(const plan::FunctionPlan& function) {
    return std::ranges::any_of(function.accesses, [&](const plan::CheckedAccess& access) {
      const plan::Origin* origin = function.origins.fixed_origin(access.source);
      return !origin || (origin->kind == plan::Origin::Kind::parameter && !function.function.is_kernel);
    });
  }

  void declare_with_what_it_names(uint32_t index) {
    if (!declared_.insert(index).second || !module_.variables[index].initializer) return;
    plan::for_each_part(*module_.variables[index].initializer, [&](const Operand& part) {
      if (part.kind == Operand::Kind::variable) declare_with_what_it_names(part.index);
    });
  }

  // Whether it has any.
  bool note_function_slots(const ptx::Variable& variable) {
    const size_t before = lowered_.function_slots.size();
    uint64_t offset = 0;
    const auto walk = [&](const auto& self, const Operand& value) -> void {
      if (value.kind == Operand::Kind::vector) {
        for (const Operand& item : value.items) self(self, item);
        return;
      }
      // A pointer in a packed struct is written byte by byte, from 0xFF(f) on.
      const bool starts_pointer = value.kind == Operand::Kind::byte_mask && value.value == 0xFF;
      if ((starts_pointer ? value.items[0] : value).kind == Operand::Kind::function)
        lowered_.function_slots.push_back({std::string(variable.name), offset});
      offset += size_of(variable.type);
    };
    if (variable.initializer) walk(walk, *variable.initializer);
    return lowered_.function_slots.size() != before;
  }

  void place_variables(const std::function<bool(const std::string&)>& can_share) {
    for (const uint32_t index : plan_.reach.variables) {
      const ptx::Variable& variable = module_.variables[index];
      const std::string name(variable.name);
      if (variable.space != Space::global && variable.space != Space::constant) {
        declared_.insert(index);
      } else if (!can_share(name)) {
        declare_with_what_it_names(index);
        lowered_.own_variables.push_back(name);
      } else if (linking_.placed(variable.space) == Space::constant) {
        declare_with_what_it_names(index);
        lowered_.copied_constants.push_back(name);
      } else {
        linking_.link_word[&variable] = link_variables + lowered_.linked_variables.size();
        lowered_.linked_variables.push_back(name);
        if (note_function_slots(variable)) declare_with_what_it_names(index);
      }
    }
  }

  KernelLimits describe_kernel(const plan::FunctionPlan& plan) {
    const ptx::Function& function = plan.function;
    LoweredKernel& kernel =
        lowered_.kernels.emplace_back(LoweredKernel{std::string(function.name), plan.lines.definition()});
    kernel.formulas = plan::derive_formulas(module_, function);
    uint32_t end = 0;
    for (const Operand& parameter : function.parameters) {
      const ptx::Variable& variable = function.variables[parameter.index];
      kernel.parameters.push_back(
          {rounded_up(end, variable.effective_alignment()), static_cast<uint32_t>(variable.size())});
      end = kernel.parameters.back().offset + kernel.parameters.back().size;
    }
    kernel.header_offset = rounded_up(end, alignof(LaunchHeader));
    const size_t needed = kernel.header_offset + sizeof(LaunchHeader) + sizeof(WatchHeader) +
                          plan.bounded_parameters.size() * sizeof(Bounds);
    const KernelLimits limits = {
        std::ranges::find(request_.kernels, kernel.name, &Request::Kernel::name)->most_registers,
        needed <= most_parameter_bytes};
    lowered_.looks_up |= !limits.takes_bounds;
    for (const uint32_t origin : limits.takes_bounds ? plan.bounded_parameters : std::vector<uint32_t>()) {
      const auto alignment = plan.argument_alignments.find(origin);
      kernel.pointers.push_back({plan.origins[origin].index, static_cast<uint32_t>(plan.origins[origin].offset),
                                 alignment == plan.argument_alignments.end() ? 1 : alignment->second});
    }
    return limits;
  }

  uint32_t target_sm() const {
    const auto name =
        std::ranges::find_if(module_.targets, [](std::string_view word) { return word.starts_with("sm_"); });
    uint32_t sm = 0;
    if (name != module_.targets.end()) std::from_chars(name->begin() + 3, name->end(), sm);
    return sm;
  }

  void write_header() {
    ptx::Module header = {.version = std::clamp(module_.version, oldest_version, request_.newest_version),
                          .targets = module_.targets,
                          .address_size = 64};
    std::erase(header.targets, "debug");
    if (target_sm() < oldest_sm) header.targets = {"sm_50"};
    ptx::Printer printer = {lowered_.ptx};
    printer.header(header);
    for (uint32_t index = 0; index < module_.files.size(); index++)
      printer.item(module_, {ptx::Item::Kind::file, index});
  }

  void write_variables() {
    for (const uint32_t index : declared_) {
      ptx::Variable variable = module_.variables[index];
      variable.space = linking_.placed(variable.space);
      if (variable.space == Space::global || variable.space == Space::constant)
        variable.linkage = ptx::Linkage::visible;
      ptx::Printer{lowered_.ptx}.variable(variable);
      lowered_.ptx += ";\n";
    }
    lowered_.ptx +=
        fmt::format(".visible .const .align 8 .b64 cuwhy_link[{}];\n.extern .shared .align 1 .b8 cuwhy_shared_end[];\n",
                    link_variables + lowered_.linked_variables.size());
  }

  void write_routines(std::string_view definitions) {
    std::string windows;
    if (module_.version >= 77 && target_sm() >= 70) windows += "isspacep.param p, a; @p mov.b32 r, 1;\n";
    if (module_.version >= 78 && target_sm() >= 90) windows += "isspacep.shared::cluster p, a; @p mov.b32 r, 1;\n";
    // The driver leaves the address of a cooperative grid's barrier in these two registers.
    if (any_instruction(reads_driver_register))
      windows +=
          "{ .reg .b32 high, low; .reg .b64 from; mov.b32 high, %envreg1; mov.b32 low, %envreg2; mov.b64 from, {low, "
          "high};\n"
          "setp.ne.u64 p, from, 0; sub.s64 from, a, from; setp.lt.and.u64 p, from, 64, p; @p mov.b32 r, 1; }\n";
    lowered_.ptx += fmt::format(
        ".func (.param .b32 result) cuwhy_in_unbounded_window(.param .b64 address)\n{{\n.reg .pred p; .reg .b32 r; "
        ".reg .b64 a;\n"
        "ld.param.b64 a, [address]; mov.b32 r, 0;\n{}st.param.b32 [result], r; ret;\n}}\n",
        windows);
    lowered_.ptx += routines_for(definitions, request_.standard_calls);
  }

  const ptx::Module& module_;
  const Request& request_;
  const plan::Plan& plan_;
  Plans plans_;
  Linking linking_;
  std::set<uint32_t> declared_;
  Lowered lowered_;
};

}  // namespace

Result<Lowered> lower(const ptx::Module& module, const Request& request,
                      const std::function<bool(const std::string&)>& can_share) {
  std::vector<uint32_t> kernels;
  for (const Request::Kernel& kernel : request.kernels) {
    const ptx::Function* function = module.find_function(kernel.name);
    if (!function || !function->is_kernel || !function->has_body) return failure("its module's PTX does not hold it");
    kernels.push_back(function - module.functions.data());
  }
  return plan::make_plan(module, kernels).map([&](const auto& plan) {
    return ModuleWriter(module, request, *plan).write(can_share);
  });
}

}  // namespace cuwhy::gpu
