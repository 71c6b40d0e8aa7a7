#include "gpu/function_writer.h"

#include <algorithm>

#include "gpu/abi.h"
#include "gpu/meeting_writer.h"
#include "gpu/tracking_writer.h"
#include "ptx/printer.h"

namespace cuwhy::gpu {
namespace {

using plan::StatementIndex;
using ptx::Instruction;
using ptx::Operand;
using ptx::Type;

// A pointer, then its bounds.
ptx::Variable with_room_for_bounds(ptx::Variable result) {
  result.type = Type::b8;
  result.alignment = 8;
  result.dimensions = {8 + sizeof(Bounds)};
  return result;
}

class FunctionWriter {
 public:
  FunctionWriter(const ptx::Module& module, const Linking& linking, const Plans& plans, const plan::FunctionPlan& plan,
                 KernelLimits limits)
      : module_(module),
        all_(plans.bounds),
        plan_(plan),
        function_(plan.function),
        limits_(limits),
        out_(module, linking, function_),
        bounds_(out_, linking, plan, limits.takes_bounds),
        tests_(out_, bounds_, linking, plan),
        meetings_(out_, bounds_, plans.meetings, function_) {
    if (plans.tracking) tracking_.emplace(out_, bounds_, tests_, function_, plans.tracking->functions.at(&function_));
  }

  FunctionText write() {
    find_bounded_results();
    tests_.enter();
    bounds_.enter();
    if (tracking_) tracking_->enter();
    // Tracking calls a routine at each access, so grouped tests would gain nothing.
    auto region = tracking_ ? plan_.regions.end() : plan_.regions.begin();
    for (StatementIndex at = 0; at < function_.body.size();) {
      if (region != plan_.regions.end() && region->span.begin == at) {
        at = write_region(*region++);
      } else {
        write_statement(at++);
      }
    }
    return {signature(false) + ";\n", fmt::format("{}\n{{\n{}}}\n", signature(true), out_.finish())};
  }

 private:
  const Instruction& instruction_at(StatementIndex at) const { return *plan::instruction_in(function_.body[at]); }

  std::string parameter_list(std::span<const Operand> own, bool with_bounds,
                             const std::vector<std::string>& added) const {
    std::vector<std::string> list;
    for (const Operand& parameter : own) {
      std::string& text = list.emplace_back();
      if (plan::is_register(parameter)) {
        text = out_.register_declaration(function_.declaration_of(parameter.index));
      } else {
        ptx::Printer{text}.variable(with_bounds ? with_room_for_bounds(out_.renamed(parameter.index))
                                                : out_.renamed(parameter.index));
      }
    }
    list.insert(list.end(), added.begin(), added.end());
    return fmt::format("({})", fmt::join(list, ", "));
  }

  std::string signature(bool is_definition) const {
    std::string text = function_.is_kernel ? ".visible .entry " : ".func ";
    if (!function_.results.empty()) text += parameter_list(function_.results, plan_.returns_bounds, {}) + " ";
    std::vector<std::string> added = bounds_.added_parameters();
    if (tracking_) std::ranges::move(tracking_->added_parameters(), std::back_inserter(added));
    text += std::string(function_.name) + parameter_list(function_.parameters, false, added);
    for (const ptx::Directive& directive : function_.directives) {
      if (directive.name == ".pragma" && !is_definition) continue;
      if (limits_.most_registers != 0 && (directive.name == ".maxnreg" || directive.name == ".minnctapersm")) continue;
      ptx::Printer{text += '\n'}.directive(directive);
    }
    if (limits_.most_registers != 0) text += fmt::format("\n.maxnreg {}", limits_.most_registers);
    return text;
  }

  const plan::FunctionPlan* plan_of(const plan::CallPlan& call) const {
    const auto found = all_.functions.find(call.callee);
    return found == all_.functions.end() ? nullptr : &found->second;
  }

  void find_bounded_results() {
    for (const auto& [at, call] : plan_.calls) {
      const std::span<const Operand> results = plan::parts_of_call(instruction_at(at)).results;
      const bool returns_bounds =
          plan_of(call) ? plan_of(call)->returns_bounds : plan::is_malloc(module_.functions[call.callee]);
      if (!returns_bounds || results.size() != 1 || results[0].kind != Operand::Kind::local) continue;
      bounded_results_.insert(results[0].index);
      bounds_.expect_bounds_from(at, out_.name_of(results[0]));
    }
  }

  void write_call(StatementIndex at, const plan::CallPlan& call) {
    const Instruction& instruction = instruction_at(at);
    const plan::Call parts = plan::parts_of_call(instruction);
    const auto texts = [&](std::span<const Operand> operands) {
      std::vector<std::string> list;
      for (const Operand& operand : operands)
        list.push_back(operand.kind == Operand::Kind::local ? out_.name_of(operand) : out_.value(operand));
      return list;
    };
    std::vector<std::string> arguments = texts(parts.arguments);
    if (plan_of(call) && plan_of(call)->extended) {
      const LaunchValues launch = bounds_.launch();
      std::vector<Writer::Argument> added = {{Type::b64, launch.table},
                                             {Type::b32, launch.serial},
                                             {Type::b32, call.site ? fmt::to_string(*call.site + 1) : launch.caller}};
      for (const plan::Source source : call.bounds) {
        const BoundsValues bounds = bounds_.of(source);
        added.insert(added.end(), {{Type::b64, bounds.low}, {Type::b64, bounds.high}});
      }
      if (tracking_) std::ranges::move(tracking_->added_arguments(), std::back_inserter(added));
      std::ranges::move(out_.pass(added), std::back_inserter(arguments));
    }
    const bool stands_in = plan::is_malloc(module_.functions[call.callee]) && !parts.results.empty() &&
                           parts.results[0].kind == Operand::Kind::local;
    out_.line("{}{} {}{}, ({});", out_.guard_prefix(instruction), instruction.form->mnemonic,
              parts.results.empty() ? "" : fmt::format("({}), ", fmt::join(texts(parts.results), ", ")),
              stands_in ? "cuwhy_malloc" : out_.name_of(*parts.target), fmt::join(arguments, ", "));
  }

  void write_place(StatementIndex at) {
    const ptx::SourcePoint* point = plan_.lines.point_of(at);
    if (point && point != last_point_) out_.line(".loc {} {} {}", point->file, point->line, point->column);
    last_point_ = point;
  }

  // Runs the instruction only if `allowed`; otherwise what it would have loaded is zero.
  void write_suppressible(const Instruction& instruction, const Value& allowed) {
    const Value runs =
        instruction.guard ? out_.compute(Type::pred, "and.pred", allowed, out_.holds(*instruction.guard)) : allowed;
    const Operand guard = {.kind = Operand::Kind::unresolved, .name = runs};
    // Where it can be, the zero is written first and always. Otherwise ptxas keeps the register from the function's
    // start.
    const std::vector<plan::Register> written = plan::registers_written(instruction),
                                      read = plan::registers_read(instruction);
    const bool needs_old_value = instruction.guard || std::ranges::find_first_of(written, read) != written.end();
    if (!written.empty() && !needs_old_value) out_.zero(instruction.operands[0], "");
    out_.instruction({instruction.form, &guard, instruction.operands});
    if (!written.empty() && needs_old_value) out_.zero(instruction.operands[0], "@!" + allowed);
  }

  // Empty where the statement needs no test of its own.
  Value test_statement(StatementIndex at, bool exact) {
    const auto [first, end] = accesses_in(plan_.accesses, {at, at + 1});
    if (first == end) return "";
    if (plan_.accesses[first].warp_lanes != 0) return tests_.for_warp(plan_.accesses[first]);
    return !exact ? "" : tracking_ ? tests_.alone(at) : tests_.exact(at);
  }

  void write_step(plan::Step step, bool exact) {
    const StatementIndex at = step.statement;
    if (step.is_lookup) {
      bounds_.look_up(at);
      return;
    }
    write_place(at);
    const Value allowed = test_statement(at, exact);
    const Instruction* instruction = meetings_.prepare(at);
    if (tracking_ && instruction) tracking_->before(at, *instruction, allowed);
    if (!allowed.empty()) {
      write_suppressible(instruction_at(at), allowed);
    } else if (const auto call = plan_.calls.find(at); call != plan_.calls.end()) {
      write_call(at, call->second);
    } else if (instruction) {
      out_.instruction(*instruction);
    }
    if (tracking_) tracking_->after(at, instruction ? *instruction : instruction_at(at));
    bounds_.derive(at);
  }

  void write_statement(StatementIndex at) {
    const auto& what = function_.body[at].what;
    if (std::holds_alternative<Instruction>(what)) {
      write_step({at}, true);
      write_step({at, true}, true);
      if (const auto returned = plan_.returns.find(at); returned != plan_.returns.end()) {
        const BoundsValues bounds = bounds_.of(returned->second);
        out_.line("st.param.b64 [{0}+8], {1}; st.param.b64 [{0}+16], {2};", out_.name_of(function_.results[0]),
                  bounds.low, bounds.high);
      }
    }
    if (const auto* label = std::get_if<ptx::DefineLabel>(&what); label && plan_.jumped_to.contains(label->index))
      out_.define(label->index);
    if (const auto* directive = std::get_if<const ptx::Directive*>(&what)) out_.directive(**directive);
    if (const auto* variable = std::get_if<ptx::DeclareVariable>(&what))
      out_.declare(bounded_results_.contains(variable->index) ? with_room_for_bounds(out_.renamed(variable->index))
                                                              : out_.renamed(variable->index));
  }

  void write_steps(std::span<const plan::Step> steps, bool exact) {
    for (const plan::Step step : steps) write_step(step, exact);
  }

  // The fast copy, then the exact one, which a failed test enters at the same point. In a loop, the exact copy goes
  // back to the hoisted tests and the fast one past them. Gives the statement that follows.
  StatementIndex write_region(const plan::Region& region) {
    const std::string done = out_.new_label(), exact_start = out_.new_label(), fast_start = out_.new_label();
    if (region.loop) out_.line("@!{} bra {};\n{}:", tests_.hoisted(*region.loop), exact_start, fast_start);
    std::vector<std::string> entries;
    for (const plan::Phase& phase : region.phases) {
      write_steps(phase.head, false);
      entries.push_back(phase.tests.empty() ? "" : out_.new_label());
      if (!phase.tests.empty()) out_.line("@!{} bra {};", tests_.fast(phase.tests), entries.back());
      write_steps(phase.body, false);
    }
    if (region.loop) out_.line("@{} bra {};", out_.value(region.loop->repeats), fast_start);
    out_.line("bra {};\n{}:", done, exact_start);

    bool reached = region.loop.has_value();
    for (size_t index = 0; index < region.phases.size(); index++) {
      if (reached) write_steps(region.phases[index].head, true);
      reached |= !entries[index].empty();
      if (!entries[index].empty()) out_.line("{}:", entries[index]);
      if (reached) write_steps(region.phases[index].body, true);
    }
    if (region.loop) out_.line("@{} bra {};", out_.value(region.loop->repeats), out_.label_name(region.loop->label));
    out_.line("{}:", done);
    if (region.loop && region.loop->exit_label) out_.line("bra {};", out_.label_name(*region.loop->exit_label));
    return region.loop ? region.loop->end : region.span.end;
  }

  const ptx::Module& module_;
  const plan::Plan& all_;
  const plan::FunctionPlan& plan_;
  const ptx::Function& function_;
  KernelLimits limits_;
  Writer out_;
  BoundsWriter bounds_;
  TestWriter tests_;
  MeetingWriter meetings_;
  std::optional<TrackingWriter> tracking_;
  std::set<uint32_t> bounded_results_;  // variables
  const ptx::SourcePoint* last_point_ = nullptr;
};

}  // namespace

FunctionText write_function(const ptx::Module& module, const Linking& linking, const Plans& plans,
                            const plan::FunctionPlan& function, KernelLimits limits) {
  return FunctionWriter(module, linking, plans, function, limits).write();
}

}  // namespace cuwhy::gpu
