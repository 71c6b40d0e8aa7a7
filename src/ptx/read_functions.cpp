// Functions: their signatures, and the statements of their bodies other than instructions.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ptx/reader.h"

namespace cuwhy::ptx {
namespace {

constexpr size_t kDeepestScope = 2000;  // ptxas gives up before this
constexpr uint32_t kMostNumberedTargets = 1 << 20;

}  // namespace

void Reader::function(Linkage linkage) {
  Function current = {.position = here(), .linkage = linkage, .is_kernel = take() == ".entry"};
  Function* const enclosing = std::exchange(function_, &current);
  Arena* const enclosing_arena = std::exchange(arena_, &module_.storage->declarations);
  scopes_.open();
  repeated_parameter_ = {};
  const Lexer start = lexer_;
  try {
    signature();
  } catch (const Abandon&) {
    lexer_ = start;
    operands_.clear();
    skip_signature();
    current.damaged_header = true;
  }
  current.has_body = !enclosing && !at(';') && (at_body_statement() || !current.damaged_header) &&
                     !at_module_statement() && !at(Token::Kind::end);
  const uint32_t index = register_function();
  if (current.has_body) {
    body();
  } else if (!accept(';') && !current.damaged_header && current.is_kernel) {
    report_missing("`;` or a body in braces");
  }
  scopes_.close();
  module_.order.push_back({current.has_body ? Item::Kind::definition : Item::Kind::declaration, index});
  if (current.has_body) module_.functions[index] = std::move(current);
  function_ = enclosing;
  arena_ = enclosing_arena;
  if (!enclosing) doubted_in_function_ = {};
}

void Reader::signature() {
  Function& current = *function_;
  if (!current.is_kernel && at(".attribute")) current.attributes = attribute_list(nullptr);
  if (!current.is_kernel) current.results = bind_parameters(parameter_list(false));
  const Position position = here();
  current.name = declared_name("the function's name");
  current.position = position;
  current.parameters = bind_parameters(parameter_list(false));
  while (at(Token::Kind::dotted) && !skip_lone_type() && !at_module_statement() &&
         (at(".pragma") || !at_body_statement())) {
    current.directives.push_back(directive());
  }
  // ptxas needs no semicolon after a declaration.
  if (at(';') || at('{') || at_module_statement() || at(Token::Kind::end)) return;
  const bool lacks_brace = token().starts_line && at_body_statement() && !at(".param");
  if (!lacks_brace) expected(current.parameters.empty() ? "`(`, `;` or a body in braces" : "`;` or a body in braces");
}

std::vector<Operand> Reader::bind_parameters(std::vector<Variable> parameters) {
  std::vector<Operand> bound;
  for (Variable& parameter : parameters) {
    Operand operand = {.kind = Operand::Kind::local, .name = parameter.name};
    if (parameter.space == Space::reg) {
      operand.kind = Operand::Kind::reg;
      operand.index = function_->register_count();
      function_->registers.push_back(
          {parameter.name, parameter.position, parameter.type, parameter.vector, false, operand.index});
    } else {
      operand.index = function_->variables.size();
      function_->variables.push_back(std::move(parameter));
    }
    if (!scopes_.declare(operand.name, {operand.kind, operand.index})) repeated_parameter_ = operand.name;
    bound.push_back(operand);
  }
  return bound;
}

// Makes the name known before the body is read, which may call it.
uint32_t Reader::register_function() {
  const Function& current = *function_;
  if (current.has_body && !repeated_parameter_.empty()) {
    report("duplicate-name", repeated_parameter_, "two parameters are named " + quoted(repeated_parameter_));
  }
  if (current.name.empty()) {
    doubted_.insert(doubted_in_function_.begin(), doubted_in_function_.end());
    module_.functions.push_back(current);
    return module_.functions.size() - 1;
  }
  const Symbol earlier = scopes_.find_at_module_scope(current.name);
  const bool is_repeated = earlier.kind == Operand::Kind::function;
  if (earlier.kind == Operand::Kind::variable) {
    report("duplicate-name", current.name, quoted(current.name) + " is already the name of a variable");
  }
  listener_.signature(current, is_repeated ? &module_.functions[earlier.index] : nullptr);
  const uint32_t index = is_repeated ? earlier.index : module_.functions.size();
  if (!is_repeated) {
    module_.functions.push_back(current);
    scopes_.declare_at_module_scope(current.name, {Operand::Kind::function, index});
  } else if (current.has_body) {
    module_.functions[index] = current;
  }
  return index;
}

// A body whose signature could not be read is still worth checking.
void Reader::nameless_body() {
  Function current = {.position = here(), .has_body = true, .damaged = true, .damaged_header = true};
  function_ = &current;
  scopes_.open();
  body();
  scopes_.close();
  function_ = nullptr;
  arena_ = &module_.storage->declarations;
}

void Reader::body() {
  if (!accept('{') && !function_->damaged_header) report("ptx-syntax", token().text, "expected `{` to open the body");
  arena_ = &module_.storage->bodies;
  bool reopened = false;
  while (!(at('}') && close_scope(reopened))) {
    if (at(Token::Kind::end) || (at(Token::Kind::dotted) && at_next_definition())) {
      if (!reopened && !function_->damaged) report_open_scope();
      while (scopes_.depth() > 1) scopes_.close();
      break;
    }
    if (at('}')) continue;
    const Lexer start = lexer_;
    try {
      body_statement();
    } catch (const Abandon&) {
      lexer_ = start;
      operands_.clear();
      skip_body_statement();
    }
  }
  settle_names();
  if (keeps_bodies_) {
    function_->body.assign(statements_.begin(), statements_.end());
  } else {
    function_->body.swap(statements_);
    listener_.body(*function_);
    function_->body.swap(statements_);
    function_->labels = std::vector<Label>();
    function_->undeclared.clear();
    arena_->reuse();
  }
  statements_.clear();
}

// A brace in the first column was meant to end the body, so the one that is missing belongs to the scope that it
// closed.
void Reader::report_open_scope() {
  const auto is = [&](auto kind) {
    return !statements_.empty() && std::holds_alternative<decltype(kind)>(statements_.back().what);
  };
  std::string help;
  if (is(OpenScope()) || (is(CloseScope()) && text_[statements_.back().position - 1] == '\n')) {
    int depth = is(OpenScope());
    const auto open = std::find_if(statements_.rbegin(), statements_.rend(), [&](const Statement& statement) {
      depth += std::holds_alternative<CloseScope>(statement.what) - std::holds_alternative<OpenScope>(statement.what);
      return depth == 0;
    });
    help = fmt::format("close the `{{` of line {}, or one inside it",
                       1 + std::ranges::count(text_.substr(0, open->position), '\n'));
  }
  report("ptx-syntax", token().text,
         fmt::format("expected `}}` to close the body of {} before this", quoted(function_->name)), std::move(help));
}

void Reader::settle_names() {
  // A lost brace hides labels that are there.
  if (function_->damaged) {
    for (const Label& label : function_->labels) doubted_in_function_[label.name] = true;
  }
  for (const Operand* use : scopes_.take_unresolved()) {
    if (is_doubted(use->name) || (has_lost_label_ && use->name[0] != '%')) {
      function_->damaged = true;
    } else {
      function_->undeclared.push_back(use);
    }
  }
  has_lost_label_ = false;
}

// True if the brace ends the body. One that has more statements after it is a mistake, and ends nothing.
bool Reader::close_scope(bool& reopened) {
  const bool follows_brace = !token().starts_line && lexer_.previous_end()[-1] == '}';
  const std::string_view brace = take();
  if (scopes_.depth() > 1) {
    scopes_.close();
    add_statement(position_of(brace.begin()), CloseScope());
    return false;
  }
  function_->end = position_of(brace.begin());
  const bool is_dwarf = at('@') && peek().symbol == '@';
  const bool is_old_variable = module_.version < 30 && (at(".reg") || at(".local"));
  if (!at_body_statement() || at(".pragma") || is_dwarf || is_old_variable) return true;
  if (at_declaration() && brace.begin()[-1] == '\n') return true;
  if (!std::exchange(reopened, true)) {
    report("ptx-syntax", follows_brace ? brace : token().text,
           fmt::format("a `}}` has ended {}, but its statements go on", quoted(function_->name)),
           "remove that `}`, or add the `{` that it should match");
  }
  return false;
}

void Reader::open_scope() {
  if (scopes_.depth() > kDeepestScope) refuse(fmt::format("scopes are nested more than {} deep", kDeepestScope));
  add_statement(position_of(lexer_.previous_end() - 1), OpenScope());
  scopes_.open();
}

// A body may declare a function, but may not define one.
bool Reader::at_next_definition() const {
  if (at(".reg") || at(".loc") || at(".param")) return false;
  if (at(".section") || at(".entry")) return true;
  Lexer ahead = lexer_;
  if (at(".visible") || at(".weak") || at(".extern") || at(".file")) ahead.advance();
  if (at(".file") && ahead.token().kind == Token::Kind::number) {
    do ahead.skip_line();
    while (ahead.token().text == ".file");
    return ahead.token().kind == Token::Kind::end || ahead.token().text == ".section";
  }
  if (ahead.token().text != ".func") return ahead.token().text == ".entry";
  do ahead.advance();
  while (ahead.token().kind != Token::Kind::end && ahead.token().symbol != ';' && ahead.token().symbol != '{' &&
         ahead.token().text != ".func");
  return ahead.token().symbol == '{';
}

void Reader::body_statement() {
  if (at(Token::Kind::dotted)) return body_directive();
  if (at(Token::Kind::name) || at('@')) return instruction();
  if (accept('{')) return open_scope();
  if (at(';')) fail(token().text, "this `;` ends no statement", "remove it");
  if (!line_marker()) unknown_directive("an instruction, a label or a declaration");
}

void Reader::body_directive() {
  if (at(".loc")) return loc();
  if (at_declaration()) return declarations(Linkage::internal);
  if (at(".pragma") || at(".target")) {
    const Position position = here();
    return add_statement(position, static_cast<const Directive*>(arena_->copy(directive())));
  }
  if (skip_lone_type() && accept(';')) return;
  const Lexer start = lexer_;
  const Linkage written = linkage();
  if (at(".func")) return function(written);
  lexer_ = start;
  if (at_module_statement()) fail(token().text, quoted(token().text) + " may stand only at module scope");
  unknown_directive("an instruction, a label or a declaration");
}

void Reader::label(std::string_view name) {
  Label label = {.name = name, .position = position_of(name.begin())};
  if (name == "_" || name == "WARP_SZ" || name == "function_name" || name == "inlined_at")
    fail(name, quoted(name) + " cannot name a label");
  if (at(".branchtargets") || at(".calltargets")) {
    label.kind = take() == ".calltargets" ? Label::Kind::call_targets : Label::Kind::branch_targets;
    label_targets(label);
  } else if (accept(".callprototype")) {
    call_prototype(label);
  }
  const auto index = static_cast<uint32_t>(function_->labels.size());
  if (!scopes_.define_label(name, index)) {
    report("duplicate-name", name, quoted(name) + " is already defined in this scope",
           "put each copy of inline assembly in its own `{ }`");
    function_->damaged = true;
  }
  add_statement(label.position, DefineLabel{index});
  function_->labels.push_back(std::move(label));
}

void Reader::label_targets(Label& label) {
  const size_t first = operands_.size();
  do {
    if (!at_name()) expected("a name");
    const std::string_view name = take();
    if (!accept('<')) {
      operands_.push_back(resolve(name));
      continue;
    }
    const uint32_t count = plain_uint32("how many labels");
    expect('>', "after the count");
    if (count > kMostNumberedTargets - numbered_targets_) refuse("too many branch targets are listed by number");
    numbered_targets_ += count;
    for (uint32_t i = 0; i < count; ++i) operands_.push_back(resolve(intern(std::string(name) + std::to_string(i))));
  } while (accept(','));
  end_statement();
  label.targets = store(first);
}

void Reader::call_prototype(Label& label) {
  label.kind = Label::Kind::call_prototype;
  label.results = parameter_list(true);
  if (!accept("_")) expected("`_` in place of the function's name");
  label.parameters = parameter_list(true);
  while (at(".noreturn") || at(".abi_preserve") || at(".abi_preserve_control")) {
    label.no_return |= at(".noreturn");
    label.directives.push_back(directive());
  }
  end_statement();
}

SourcePoint Reader::source_point() {
  SourcePoint point;
  point.file = plain_uint32("a file's number, a line and a column");
  point.line = plain_uint32("a line and a column");
  point.column = plain_uint32("a column");
  return point;
}

void Reader::loc() {
  const Position position = here();
  lexer_.advance();
  Loc loc = {.point = source_point()};
  if (accept(',')) {
    if (!accept("function_name")) expected("`function_name`");
    const char* const start = token().text.begin();
    if (!accept(Token::Kind::name) && !accept(".debug_str")) expected("a label of `.debug_str`");
    if (accept('+')) plain_integer("an offset");
    loc.function_name = text_since(start);
    expect(',', "before `inlined_at`");
    if (!accept("inlined_at")) expected("`inlined_at`");
    loc.inlined_at = source_point();
  }
  add_statement(position, static_cast<const Loc*>(arena_->copy(loc)));
}

}  // namespace cuwhy::ptx
