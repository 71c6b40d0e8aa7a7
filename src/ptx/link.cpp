#include "ptx/link.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "ptx/lexer.h"
#include "ptx/parser.h"
#include "ptx/printer.h"
#include "ptx/scopes.h"

namespace cuwhy::ptx {
namespace {

// The declaration that stands for a name in the joined module.
struct Choice {
  int strength = -1;
  size_t unit = 0;
  uint64_t size = 0;
  const Variable* variable = nullptr;
};

constexpr int kDeclared = 0, kWeak = 1, kStrong = 2;
constexpr size_t kLongestChain = 100;

int strength_of(Linkage linkage, bool is_defined) {
  if (!is_defined) return kDeclared;
  return linkage == Linkage::weak || linkage == Linkage::common ? kWeak : kStrong;
}

class Linker {
 public:
  explicit Linker(std::vector<Module> units) : units_(std::move(units)) {}

  Result<std::string> link() {
    choose_definitions();
    if (!clash_.empty()) return failure(quoted(clash_) + " is defined in more than one unit");
    rename_internals();
    header();
    // Any unit may use what any other defines, so all that can be declared comes first.
    for_each_unit(&Linker::declarations);
    for_each_unit(&Linker::variables);
    for_each_unit(&Linker::definitions);
    for_each_unit(&Linker::trailers);
    if (!debug_strings_.empty()) out_ += ".section .debug_str\n{\n" + debug_strings_ + "}\n";
    return std::move(out_);
  }

 private:
  void offer(std::string_view name, Choice candidate) {
    Choice& choice = choices_[name];
    if (choice.strength == kStrong && candidate.strength == kStrong) clash_ = name;
    if (std::pair(candidate.strength, candidate.size) > std::pair(choice.strength, choice.size)) choice = candidate;
  }

  void choose_definitions() {
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      std::set<std::string_view> aliases;
      for (const Directive& directive : units_[unit].directives) {
        if (directive.name == ".alias") aliases.insert(directive.arguments[0].name);
      }
      for (const Function& function : units_[unit].functions) {
        if (function.linkage == Linkage::internal) continue;
        offer(function.name,
              {strength_of(function.linkage, function.has_body || aliases.contains(function.name)), unit});
      }
      for (const Variable& variable : units_[unit].variables) {
        if (variable.linkage == Linkage::internal) continue;
        // Of common blocks the largest counts, and of dynamic shared arrays the most aligned.
        const uint64_t size = variable.linkage == Linkage::common     ? variable.size()
                              : variable.linkage == Linkage::external ? variable.effective_alignment()
                                                                      : 0;
        offer(variable.name,
              {strength_of(variable.linkage, variable.linkage != Linkage::external), unit, size, &variable});
      }
    }
  }

  void rename_internals() {
    const auto claim = [&](std::string_view& name, const Choice& choice) {
      while (!choices_.try_emplace(name, choice).second) name = keep(fmt::format("{}${}", name, choice.unit));
    };
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      for (Function& function : units_[unit].functions) {
        if (function.linkage == Linkage::internal) claim(function.name, {kStrong, unit});
      }
      for (Variable& variable : units_[unit].variables) {
        if (variable.linkage == Linkage::internal) claim(variable.name, {kStrong, unit, 0, &variable});
      }
    }
  }

  void header() {
    const auto sm_of = [](const Module& module) {
      const std::string_view target = module.targets.front();
      const bool is_specific = !is_digit(target.back());
      return std::pair(split_number(target.substr(0, target.size() - is_specific)).number, is_specific);
    };
    Module joined;
    joined.version = std::ranges::max_element(units_, {}, &Module::version)->version;
    joined.address_size = units_.front().address_size;
    joined.targets = std::ranges::max_element(units_, {}, sm_of)->targets;
    std::erase(joined.targets, "debug");
    printer_.header(joined);
  }

  void for_each_unit(void (Linker::*print)(Module&)) {
    for (unit_ = 0; unit_ < units_.size(); ++unit_) (this->*print)(units_[unit_]);
  }

  bool is_chosen(std::string_view name) const { return choices_.at(name).unit == unit_; }

  std::string name_of(const Operand& use) const {
    if (use.kind == Operand::Kind::variable) return std::string(units_[unit_].variables[use.index].name);
    if (use.kind == Operand::Kind::function) return std::string(units_[unit_].functions[use.index].name);
    return std::string(use.name.substr(0, use.name.find('.')));
  }

  void declarations(Module& module) {
    for (const Function& function : module.functions) {
      if (is_chosen(function.name)) printer_.declaration(function);
    }
  }

  // An initialiser may hold the address of a variable that a later unit defines, which must then be printed first.
  // Only in a cycle, or at the end of a very long chain, is it declared ahead instead.
  void print_used_variables(const Operand& initializer, size_t depth) {
    for (const Operand& item : initializer.items) print_used_variables(item, depth);
    if (initializer.kind != Operand::Kind::variable) return;
    const Choice& used = choices_.at(units_[unit_].variables[initializer.index].name);
    if (!used.variable || printed_.contains(used.variable)) return;
    if (depth < kLongestChain && !started_.contains(used.variable)) return print_variable(used, depth + 1);
    printer_.variable(as_external(*used.variable));
    out_ += ";\n";
  }

  void print_variable(const Choice& choice, size_t depth) {
    if (!choice.variable || !started_.insert(choice.variable).second) return;
    const size_t user = std::exchange(unit_, choice.unit);
    if (choice.variable->initializer) print_used_variables(*choice.variable->initializer, depth);
    printer_.variable(*choice.variable);
    out_ += ";\n";
    printed_.insert(choice.variable);
    unit_ = user;
  }

  void variables(Module& module) {
    for (const Variable& variable : module.variables) print_variable(choices_.at(variable.name), 0);
  }

  uint32_t file_number(uint32_t index) {
    return file_numbers_.try_emplace({unit_, index}, file_numbers_.size() + 1).first->second;
  }

  std::string debug_label(std::string_view label) const {
    return fmt::format("$unit{}_{}", unit_, label.substr(label[0] == '.'));
  }

  void definitions(Module& module) {
    for (Function& function : module.functions) {
      if (!function.has_body || !is_chosen(function.name)) continue;
      std::deque<Loc> locs;
      for (Statement& statement : function.body) {
        const Loc** const written = std::get_if<const Loc*>(&statement.what);
        if (!written) continue;
        Loc& loc = locs.emplace_back(**written);
        *written = &loc;
        loc.point.file = file_number(loc.point.file);
        if (!loc.inlined_at) continue;
        loc.inlined_at->file = file_number(loc.inlined_at->file);
        loc.function_name = keep(debug_label(loc.function_name));
      }
      printer_.function(function);
      function.body.clear();
    }
  }

  void trailers(Module& module) {
    for (const Directive& directive : module.directives) {
      if (directive.name == ".alias" && !is_chosen(name_of(directive.arguments[0]))) continue;
      printer_.directive(directive);
      out_ += '\n';
    }
    for (const SourceFile& file : module.files)
      out_ += fmt::format(".file {} \"{}\"\n", file_number(file.index), file.path);
    debug_strings(module);
  }

  void debug_strings(const Module& module) {
    bool is_first = true;
    for (const Section& section : module.sections) {
      if (section.name != ".debug_str") continue;
      if (std::exchange(is_first, false)) debug_strings_ += debug_label(section.name) + ":\n";
      for (Lexer lexer(section.content); lexer.token().kind != Token::Kind::end; lexer.advance()) {
        const Token& token = lexer.token();
        debug_strings_ += token.starts_line ? '\n' : ' ';
        debug_strings_ += token.kind == Token::Kind::name ? debug_label(token.text) : std::string(token.text);
      }
      debug_strings_ += '\n';
    }
  }

  std::string_view keep(std::string text) { return names_.emplace_back(std::move(text)); }

  std::vector<Module> units_;
  size_t unit_ = 0;  // the one being printed
  std::map<std::string_view, Choice> choices_;
  std::string_view clash_;
  std::set<const Variable*> started_, printed_;
  std::map<std::pair<size_t, uint32_t>, uint32_t> file_numbers_;
  std::deque<std::string> names_;
  std::string out_, debug_strings_;
  Printer printer_ = {out_, [this](const Operand& use) { return name_of(use); }};
};

}  // namespace

Result<std::string> link(std::span<const std::string> units) {
  if (units.empty()) return failure("there is no PTX to link");
  if (units.size() == 1) return units.front();
  std::vector<Module> modules;
  for (const std::string& unit : units) {
    Result<Module> module = parse(unit);
    if (!module) return failure(fmt::format("unit {}, {}", modules.size() + 1, module.error()));
    modules.push_back(std::move(*module));
  }
  return Linker(std::move(modules)).link();
}

}  // namespace cuwhy::ptx
