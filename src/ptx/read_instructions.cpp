// Instructions and their operands. Nearly all of a module's text is read here.
#include <utility>

#include "ptx/reader.h"
#include "ptx/special_registers.h"

namespace cuwhy::ptx {
namespace {

using Kind = Operand::Kind;

bool takes_address_of(Opcode opcode) {
  return opcode == Opcode::mov || opcode == Opcode::cvta || opcode == Opcode::mapa || opcode == Opcode::getctarank ||
         opcode == Opcode::isspacep;
}

bool is_bare_name(const Form& form) {
  return form.opcode != Opcode::unknown && form.types.empty() && form.spaces.empty() && !form.has(".uni") &&
         !form.has(".sync");
}

bool is_c_keyword(std::string_view word) { return word == "if" || word == "while" || word == "for" || word == "else"; }

}  // namespace

bool Reader::at_name() const { return at(Token::Kind::name) && !at("WARP_SZ"); }

// Moves the operands from `first` on to their lasting place.
std::span<const Operand> Reader::store(size_t first) {
  const std::span<Operand> stored = arena_->copy(std::span<const Operand>(operands_).subspan(first));
  operands_.resize(first);
  for (Operand& operand : stored) {
    if (operand.kind == Kind::unresolved || operand.kind == Kind::label) scopes_.await_label(operand);
  }
  return stored;
}

Operand Reader::wrap(Kind kind, const Operand& item, std::string_view text) {
  operands_.push_back(item);
  return {.kind = kind, .name = text, .items = store(operands_.size() - 1)};
}

const Operand* Reader::guard() {
  if (!accept('@')) return nullptr;
  const bool inverted = accept('!');
  if (!at_name()) expected("a predicate after `@`");
  operands_.push_back(resolve(take()));
  operands_.back().inverted = inverted;
  return store(operands_.size() - 1).data();
}

void Reader::instruction() {
  const Position position = here();
  const Operand* const predicate = guard();
  if (!at(Token::Kind::name)) expected("an instruction after its guard");
  lexer_.extend_name();
  std::string_view mnemonic = take();
  if (at(':') && !predicate) {
    // To ptxas, the name of an instruction such as `mul.lo` is one word.
    const bool is_dotted = mnemonic.find('.') != std::string_view::npos;
    if (is_dotted && !is_bare_name(form_of(mnemonic))) fail(mnemonic, "a label's name cannot contain `.`");
    lexer_.advance();
    return label(mnemonic);
  }
  const std::string_view written = mnemonic;
  const bool has_bank = at_bank(mnemonic);
  if (has_bank || (at(Token::Kind::dotted) && !(token().starts_line && at_body_statement()))) {
    mnemonic = spaced_mnemonic(mnemonic);
  }
  const Form& form = form_of(mnemonic);
  if (form.opcode == Opcode::unknown && is_c_keyword(mnemonic)) {
    fail(written, "PTX has no " + quoted(mnemonic) + " statement",
         "set a predicate with `setp`, and guard instructions or a `bra` with `@p`");
  }
  const bool is_word = form.opcode == Opcode::unknown && form.modifiers.empty();
  const bool stands_alone = token().starts_line && at_body_statement() && (is_word || !at('{'));
  if (stands_alone && is_word) {
    has_lost_label_ = true;
    fail(written, "expected `:` or `;` after " + quoted(written));
  }
  const bool has_no_operands = at(';') || (stands_alone && scopes_.find(token().text).kind == Kind::unresolved);
  if (!has_no_operands) {
    do {
      operand(form);

      if (form.opcode == Opcode::call && at(',') && operands_.size() > 1 && operands_.back().kind != Kind::list &&
          operands_[operands_.size() - 2].kind != Kind::list) {
        fail(operands_.back().name, "expected the call's arguments in parentheses");
      }
    } while (accept(','));
  }
  // With no semicolon there is no telling whether its operands are all there.
  if (!end_statement()) return operands_.clear();
  add_statement(position, Instruction{&form, predicate, store(0)});
}

bool Reader::at_bank(std::string_view mnemonic) const {
  return mnemonic.ends_with(".const") && at('[') && peek().kind == Token::Kind::number;
}

// `ld.global .f32`, or `ld.const[2].f32` of old.
std::string_view Reader::spaced_mnemonic(std::string_view start) {
  std::string joined(start);
  while (true) {
    if (at(Token::Kind::dotted)) {
      joined += take();
    } else if (at_bank(joined) && accept('[')) {
      joined += "[" + std::to_string(plain_integer("the number of a constant bank")) + "]";
      expect(']', "after the bank");
    } else {
      const auto known = forms_.find(joined);
      return known == forms_.end() ? intern(std::move(joined)) : known->first;
    }
  }
}

const Form& Reader::form_of(std::string_view mnemonic) {
  const Form*& known = forms_[mnemonic];
  if (known) return *known;
  Form& form = module_.storage->forms.emplace_back();
  form.mnemonic = mnemonic;
  form.id = module_.storage->forms.size() - 1;
  size_t dot = mnemonic.find('.');
  form.opcode = opcode_named(mnemonic.substr(0, dot));
  while (dot != std::string_view::npos) {
    const size_t next = mnemonic.find('.', dot + 1);
    std::string_view word = mnemonic.substr(dot, next - dot);
    word = word.substr(0, word.find('['));
    form.modifiers.push_back(word);
    if (const Type type = type_named(word); type != Type::none) form.types.push_back(type);
    if (const Space space = space_named(word); space != Space::generic) form.spaces.push_back(space);
    if (word == ".v2" || word == ".v4" || word == ".v8") form.vector = word[2] - '0';
    dot = next;
  }
  known = &form;
  return form;
}

void Reader::operand(const Form& form) {
  // Most operands are a register and no more.
  if (token().text.starts_with('%') && lexer_.ends_operand()) {
    if (const Symbol symbol = scopes_.find(token().text); symbol.kind == Kind::reg) {
      Operand& added = operands_.emplace_back();
      added.kind = Kind::reg;
      added.index = symbol.index;
      added.name = take();
      return;
    }
  }
  const char* const start = token().text.begin();
  Operand result;
  if (form.opcode == Opcode::call && !at('(') && !at_name()) expected("a name, or a list in parentheses");
  if (at('[')) {
    result = address();
  } else if (at('{')) {
    result = group(Kind::vector, '}');
  } else if (at('(') && form.opcode == Opcode::call) {
    result = group(Kind::list, ')');
  } else {
    result = simple_operand();
    const bool is_element = result.kind <= Kind::unresolved && lexer_.previous_end()[-1] == ']';
    if (is_element && !takes_address_of(form.opcode)) {
      const int64_t offset = std::exchange(result.value, 0);
      result = wrap(Kind::address, result, text_since(start));
      result.value = offset;
    }
  }
  operands_.push_back(result);
  if (!accept('|')) return;
  operands_.push_back(simple_operand());
  const std::span<const Operand> both = store(operands_.size() - 2);
  operands_.push_back({.kind = Kind::pair, .name = text_since(start), .items = both});
}

Operand Reader::simple_operand() {
  if (at_name()) return named_operand();
  if ((at('!') || at('-')) && peek().kind == Token::Kind::name && peek().text != "WARP_SZ") {
    const bool inverted = take() == "!";
    Operand operand = named_operand();
    (inverted ? operand.inverted : operand.negated) = true;
    return operand;
  }
  return literal();
}

std::string_view Reader::dotted_name() {
  lexer_.extend_name();
  const std::string_view name = take();
  if (!at(Token::Kind::dotted) || token().starts_line) return name;
  return intern(std::string(name) + std::string(take()));
}

Operand Reader::resolve(std::string_view name) const {
  const Symbol symbol = scopes_.find(name);
  if (symbol.kind == Kind::unresolved && name[0] == '%' && find_special_register(name)) {
    return {.kind = Kind::special, .name = name};
  }
  return {.kind = symbol.kind, .index = symbol.index, .name = name};
}

Operand Reader::named_operand() {
  if (at("_")) return {.kind = Kind::sink, .name = take()};
  Operand operand = resolve(token().text);
  const size_t length = operand.name.size();
  operand.name = dotted_name();
  operand.has_selector = operand.name.size() != length;

  if (at('+') && operand.has_selector) expected("`,` or `;`");
  if (accept('+')) {
    operand.has_offset = true;
    operand.value = integer_expression();
  } else if (at('[')) {
    element_index(operand);
  }
  return operand;
}

void Reader::element_index(Operand& array) {
  const Nested nested(*this);
  const Variable* const variable = array.kind == Kind::local      ? &function_->variables[array.index]
                                   : array.kind == Kind::variable ? &module_.variables[array.index]
                                                                  : nullptr;
  if (array.kind != Kind::unresolved && (!variable || variable->dimensions.empty())) {
    fail(token().text, "expected `,` or `;`: " + quoted(array.name) + " is not an array");
  }
  lexer_.advance();
  if (at_name()) {
    operands_.push_back(named_operand());
    array.items = store(operands_.size() - 1);
  } else {
    const uint64_t stride = variable ? size_of(variable->type) * variable->vector : 1;
    array.value = static_cast<int64_t>(static_cast<uint64_t>(integer_expression()) * stride);
  }
  expect(']', "after the index");
}

Operand Reader::address() {
  const char* const start = take().begin();
  const size_t first = operands_.size();
  Operand result = {.kind = Kind::address};
  if (at_name()) {
    Operand base = resolve(token().text);
    base.name = dotted_name();
    operands_.push_back(base);
    if (at('-')) expected("`+` or `]`", "write a negative offset as `+-4`");
    if (accept('+')) {
      if (at_name()) expected("a constant offset", "compute the address in a register first");
      result.value = integer_expression();
      if (at(',')) expected("`]` after the offset");
    }
    while (accept(',')) {
      const Operand item = at('{') ? group(Kind::vector, '}') : simple_operand();
      operands_.push_back(item);
    }
  } else {
    result.value = integer_expression();
  }
  expect(']', "to close the address");
  result.unified = at(Token::Kind::dotted) && accept(".unified");
  result.name = text_since(start);
  result.items = store(first);
  return result;
}

Operand Reader::group(Kind kind, char close) {
  const char* const start = take().begin();
  const size_t first = operands_.size();
  if (kind == Kind::vector || !at(close)) {
    do {
      const Operand item = simple_operand();
      operands_.push_back(item);
    } while (accept(','));
  }
  if (!accept(close)) expected(kind == Kind::vector ? "`,` or `}` in the vector" : "`,` or `)` in the list");
  return {.kind = kind, .name = text_since(start), .items = store(first)};
}

}  // namespace cuwhy::ptx
