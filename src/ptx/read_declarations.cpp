// Variables, registers, parameters and initialisers.
#include <fmt/core.h>

#include <bit>

#include "ptx/reader.h"
#include "ptx/spelling.h"

namespace cuwhy::ptx {
namespace {

constexpr uint32_t kMostNumberedVariables = 1 << 16;

// The words that a declaration may use; instructions have more.
Space declared_space(std::string_view word) {
  return word.find(':') == std::string_view::npos ? space_named(word) : Space::generic;
}

std::string type_help(std::string_view written) {
  if (const Type type = type_named(written); type != Type::none) {
    return fmt::format("only instructions know `{}`; declare it as `.b{}`", written, std::max(8U, width_of(type)));
  }
  NearestWord nearest(written);
  for (auto type = Type::pred; type <= Type::surfref; type = static_cast<Type>(static_cast<int>(type) + 1)) {
    if (is_fundamental(type)) nearest.offer(name_of(type));
  }
  return nearest.help();
}

}  // namespace

std::string_view Reader::declared_name(std::string_view what) {
  if (!at_name() || at("_") || at("$") || at("function_name") || at("inlined_at")) expected(what);
  const std::string_view name = take();
  if (token().text.begin() == name.end() && token().text.starts_with('.') && !at(".noreturn")) {
    fail(token().text.substr(0, 1), "a name cannot contain `.`", "names hold letters, digits, `_` and `$`");
  }
  return name;
}

Linkage Reader::linkage() {
  if (accept(".visible")) return Linkage::visible;
  if (accept(".extern")) return Linkage::external;
  if (accept(".weak")) return Linkage::weak;
  return accept(".common") ? Linkage::common : Linkage::internal;
}

bool Reader::at_declaration() const {
  return declared_space(token().text) != Space::generic || at(".align") || at(".attribute");
}

// ptxas takes `.f32;` for a declaration of nothing. This stops at the semicolon.
bool Reader::skip_lone_type() {
  return is_fundamental(type_named(token().text)) && peek().symbol == ';' && accept(Token::Kind::dotted);
}

void Reader::alignment(Variable& variable) {
  const std::string_view text = token().text;
  const uint64_t bytes = plain_integer("the alignment in bytes");
  if (std::has_single_bit(bytes) && bytes <= UINT32_MAX) {
    variable.alignment = bytes;
  } else {
    report("invalid-declaration", text, "an alignment must be a power of two, but this is " + quoted(text));
  }
}

std::string_view Reader::attribute_list(Variable* variable) {
  const char* const start = take().begin();
  expect('(', "after `.attribute`");
  do {
    if (variable && accept(".managed")) {
      variable->managed = true;
      continue;
    }
    if (!accept(".unified")) expected(variable ? "`.managed` or `.unified`" : "`.unified`");
    expect('(', "after `.unified`");
    plain_integer("the first half of an identifier");
    expect(',', "between the halves of the identifier");
    plain_integer("the second half of an identifier");
    expect(')', "after the identifier");
  } while (accept(','));
  expect(')', "after the attributes");
  return text_since(start);
}

void Reader::element_type(Variable& variable) {
  if (at(".v2") || at(".v4")) variable.vector = take()[2] - '0';
  variable.type = type_named(token().text);
  if (!is_fundamental(variable.type)) {
    expected("a type such as `.b32`, `.u64` or `.f32`", at(Token::Kind::dotted) ? type_help(token().text) : "");
  }
  lexer_.advance();
}

Variable Reader::declaration_head() {
  Variable head = {.space = Space::generic};
  while (true) {
    if (accept(".align")) {
      alignment(head);
    } else if (at(".attribute")) {
      head.attributes = attribute_list(&head);
    } else if (head.space != Space::generic) {
      break;
    } else {
      head.space = declared_space(token().text);
      if (head.space == Space::generic) expected("a state space such as `.param` or `.reg`");
      lexer_.advance();
      if (head.space != Space::constant || !at('[')) continue;
      const char* const bank = take().begin();
      plain_integer("the number of a constant bank");
      expect(']', "after the bank");
      head.attributes = text_since(bank);
    }
  }
  element_type(head);
  return head;
}

void Reader::dimensions(Variable& variable) {
  while (accept('[')) {
    variable.dimensions.push_back(at(']') && variable.dimensions.empty() ? 0 : plain_integer("the array's size"));
    expect(']', "after the array's size");
  }
}

void Reader::declarations(Linkage linkage) {
  Variable head = declaration_head();
  head.linkage = linkage;
  if (accept(';')) return;  // ptxas lets it declare nothing
  do {
    Variable variable = head;
    variable.position = here();
    variable.name = declared_name("a name to declare");
    std::optional<uint32_t> count;
    if (accept('<')) {
      count = plain_uint32("how many to declare");
      expect('>', "after the count");
    } else {
      dimensions(variable);
      if (accept('=')) variable.initializer = arena_->copy(initializer(variable.type));
    }
    if (function_ && variable.space == Space::reg) {
      add_statement(variable.position, DeclareRegisters{declare_registers(variable, count)});
    } else if (!count) {
      declare_variable(std::move(variable));
    } else {
      if (*count > kMostNumberedVariables - numbered_variables_) {
        refuse(fmt::format("more than {} variables are declared by number", kMostNumberedVariables));
      }
      numbered_variables_ += *count;
      const std::string stem(variable.name);
      for (uint32_t i = 0; i < *count; ++i) {
        variable.name = intern(stem + std::to_string(i));
        declare_variable(variable);
      }
    }
  } while (accept(','));
  end_statement();
}

void Reader::declare_variable(Variable variable) {
  if (!function_) return declare_module_variable(std::move(variable));
  const auto index = static_cast<uint32_t>(function_->variables.size());
  if (!scopes_.declare(variable.name, {Operand::Kind::local, index})) {
    report("duplicate-name", variable.name, quoted(variable.name) + " is already declared in this scope");
  }
  add_statement(variable.position, DeclareVariable{index});
  function_->variables.push_back(std::move(variable));
}

void Reader::declare_module_variable(Variable variable) {
  const Symbol earlier = scopes_.find_at_module_scope(variable.name);
  const bool is_repeated = earlier.kind == Operand::Kind::variable;
  if (earlier.kind == Operand::Kind::function) {
    report("duplicate-name", variable.name, quoted(variable.name) + " is already the name of a function");
  }
  listener_.variable(variable, is_repeated ? &module_.variables[earlier.index] : nullptr);
  const uint32_t index = is_repeated ? earlier.index : module_.variables.size();
  const bool is_external = variable.linkage == Linkage::external;
  module_.order.push_back({is_external ? Item::Kind::external_variable : Item::Kind::variable, index});
  scopes_.declare_at_module_scope(variable.name, {Operand::Kind::variable, index});
  if (!is_repeated) {
    module_.variables.push_back(std::move(variable));
  } else if (!is_external) {
    module_.variables[index] = std::move(variable);
  }
}

uint32_t Reader::declare_registers(const Variable& head, std::optional<uint32_t> count) {
  const uint32_t first = function_->register_count();
  if (count.value_or(1) >= UINT32_MAX - first) refuse("a function declares more than 4 billion registers");
  if (!head.dimensions.empty() || head.initializer) {
    report("invalid-declaration", head.name,
           head.initializer ? "a register cannot have an initialiser" : "a register cannot be an array",
           head.initializer ? "set it with `mov`" : "declare numbered registers, as in `.reg .b32 %r<4>`");
  }
  const Symbol symbol = {Operand::Kind::reg, first};
  if (!(count ? scopes_.declare_numbered(head.name, *count, symbol) : scopes_.declare(head.name, symbol))) {
    report("duplicate-name", head.name, quoted(head.name) + " is already declared in this scope");
  }
  function_->registers.push_back(
      {head.name, head.position, head.type, head.vector, count.has_value(), first, count.value_or(1)});
  return function_->registers.size() - 1;
}

Variable Reader::parameter(bool may_be_unnamed) {
  if (!at_declaration()) unknown_directive("a parameter, which starts with `.param` or `.reg`");
  Variable variable = declaration_head();
  if (at(".ptr")) {
    const char* const start = take().begin();
    const Space space = declared_space(token().text);
    if (space >= Space::global && space <= Space::constant) lexer_.advance();
    Variable pointee;
    if (accept(".align")) alignment(pointee);
    variable.attributes = text_since(start);
  } else if (accept(".align")) {
    alignment(variable);
  }
  variable.position = here();
  variable.name = may_be_unnamed && at("_") ? take() : declared_name("the parameter's name");
  dimensions(variable);
  return variable;
}

std::vector<Variable> Reader::parameter_list(bool may_be_unnamed) {
  std::vector<Variable> parameters;
  if (!accept('(') || accept(')')) return parameters;
  do {
    const std::string_view comma(lexer_.previous_end() - 1, 1);
    if (at(')')) fail(comma, "expected another parameter after this `,`", "remove the `,`");
    parameters.push_back(parameter(may_be_unnamed));
  } while (accept(','));
  if (!accept(')')) expected("`,` or `)` after the parameter");
  return parameters;
}

Operand Reader::initializer(Type type) {
  if (!at('{')) return initial_element();
  const Nested nested(*this);
  const char* const start = take().begin();
  const size_t first = operands_.size();
  if (!at('}')) {
    do {
      const Operand element = class_of(type) == TypeClass::opaque ? opaque_field() : initializer(type);
      const bool extends_run =
          operands_.size() > first && element.is_literal() && operands_.back().kind == element.kind;
      if (extends_run && !keeps_bodies_) {
        ++operands_.back().index;
      } else {
        operands_.push_back(element);
      }
    } while (accept(','));
  }
  if (!accept('}')) expected("`,` or `}` in the initialiser");
  const auto items = arena_->copy(std::span<const Operand>(operands_).subspan(first));
  operands_.resize(first);
  return {.kind = Operand::Kind::vector, .name = text_since(start), .items = items};
}

// `filter_mode = nearest`, kept as text.
Operand Reader::opaque_field() {
  if (!at_name()) expected("a field such as `filter_mode`");
  const char* const start = take().begin();
  expect('=', "after the field's name");
  if (!accept(Token::Kind::name)) literal();
  return {.kind = Operand::Kind::unresolved, .index = 1, .name = text_since(start)};
}

Operand Reader::initial_element() {
  if (at_name()) return initial_symbol();
  const char* const start = token().text.begin();
  const Operand value = literal();
  if (value.kind != Operand::Kind::integer || !accept('(')) return value;
  const Operand masked = at_name() ? initial_symbol() : literal();
  expect(')', "after what is masked");
  return {.kind = Operand::Kind::byte_mask,
          .value = value.value,
          .name = text_since(start),
          .items = {arena_->copy(masked), 1}};
}

Operand Reader::initial_symbol() {
  const char* const start = token().text.begin();
  const bool is_generic = at("generic") && peek().symbol == '(';
  if (is_generic) {
    lexer_.advance();
    lexer_.advance();
    if (!at_name()) expected("a variable's name");
  }
  Operand symbol = resolve(take());
  if (symbol.kind == Operand::Kind::unresolved) symbol.index = is_doubted(symbol.name);
  if (is_generic) {
    expect(')', "after the variable");
    symbol = {.kind = Operand::Kind::generic, .name = text_since(start), .items = {arena_->copy(symbol), 1}};
  }
  if (accept('+')) symbol.value = integer_expression();
  return symbol;
}

}  // namespace cuwhy::ptx
