// The parser's state. Its functions are spread by subject over the read_*.cpp files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/lexer.h"
#include "ptx/parser.h"
#include "ptx/scopes.h"
#include "ptx/storage.h"

namespace cuwhy::ptx {

// The value of a constant expression.
struct Constant {
  enum class Kind : uint8_t { signed_integer, unsigned_integer, f32, f64 };
  Kind kind = Kind::signed_integer;
  uint64_t bits = 0;
  bool is_integer() const { return kind <= Kind::unsigned_integer; }
};

class Reader {
 public:
  Reader(std::string_view text, Listener& listener, bool keeps_bodies);
  Module read();

 private:
  // Thrown once a mistake has been reported: to leave the statement, or the whole text.
  struct Abandon {};
  struct Stop {};

  // Counts a level of brackets or operators for as long as it lives.
  class Nested {
   public:
    explicit Nested(Reader& reader);
    Nested(const Nested&) = delete;
    ~Nested() { --reader_.nesting_; }

   private:
    Reader& reader_;
  };

  const Token& token() const { return lexer_.token(); }
  bool at(char symbol) const { return token().symbol == symbol; }
  bool at(Token::Kind kind) const { return token().kind == kind; }
  bool at(std::string_view word) const { return token().text == word; }
  template <class T>
  bool accept(T what) {
    if (!at(what)) return false;
    lexer_.advance();
    return true;
  }
  std::string_view take() {
    const std::string_view text = token().text;
    lexer_.advance();
    return text;
  }
  Token peek() const {
    Lexer ahead = lexer_;
    ahead.advance();
    return ahead.token();
  }
  Position position_of(const char* place) const { return place - text_.begin(); }
  Position here() const { return position_of(token().text.begin()); }
  std::string_view point_at(const char* place) const { return {place, place}; }
  std::string_view text_since(const char* start) const { return {start, lexer_.previous_end()}; }
  std::string_view intern(std::string text) { return module_.storage->strings.emplace_back(std::move(text)); }

  // read_errors.cpp
  void report(std::string_view kind, std::string_view where, std::string message, std::string help = {});
  [[noreturn]] void fail(std::string_view where, std::string message, std::string help = {});
  [[noreturn]] void refuse(std::string message);
  [[noreturn]] void expected(std::string_view what, std::string help = {});
  [[noreturn]] void unknown_directive(std::string_view expectation);
  void report_missing(std::string_view what, std::string help = {});
  void expect(char symbol, std::string_view where);
  bool end_statement();
  std::string_view next_line() const;
  bool at_body_statement() const;
  bool at_module_statement() const;
  void doubt_name();
  bool is_doubted(std::string_view name) const;
  void skip_body_statement();
  void skip_module_statement();
  void skip_signature();

  // read_module.cpp
  void header();
  void header_directive();
  void module_statement();
  void source_file();
  bool line_marker();
  Directive directive();

  // read_sections.cpp
  void section();
  void section_line(NameMap<bool>& labels, bool is_decoded);
  void section_label_data(uint32_t width, std::string_view type_text);
  void check_debug_units();

  // read_declarations.cpp
  std::string_view declared_name(std::string_view what);
  Linkage linkage();
  bool at_declaration() const;
  bool skip_lone_type();
  Variable declaration_head();
  std::string_view attribute_list(Variable* variable);
  void alignment(Variable& variable);
  void element_type(Variable& variable);
  void dimensions(Variable& variable);
  void declarations(Linkage linkage);
  void declare_variable(Variable variable);
  void declare_module_variable(Variable variable);
  uint32_t declare_registers(const Variable& head, std::optional<uint32_t> count);
  Variable parameter(bool may_be_unnamed);
  std::vector<Variable> parameter_list(bool may_be_unnamed);
  Operand initializer(Type type);
  Operand initial_element();
  Operand initial_symbol();
  Operand opaque_field();

  // read_functions.cpp
  void function(Linkage linkage);
  void signature();
  std::vector<Operand> bind_parameters(std::vector<Variable> parameters);
  uint32_t register_function();
  void nameless_body();
  void body();
  void report_open_scope();
  void settle_names();
  bool close_scope(bool& reopened);
  void open_scope();
  bool at_next_definition() const;
  void body_statement();
  void body_directive();
  void label(std::string_view name);
  void label_targets(Label& label);
  void call_prototype(Label& label);
  void loc();
  SourcePoint source_point();
  template <class T>
  void add_statement(Position position, T what) {
    statements_.push_back({position, what});
  }

  // read_instructions.cpp
  void instruction();
  const Operand* guard();
  std::string_view dotted_name();
  bool at_bank(std::string_view mnemonic) const;
  std::string_view spaced_mnemonic(std::string_view start);
  const Form& form_of(std::string_view mnemonic);
  void operand(const Form& form);
  Operand simple_operand();
  Operand named_operand();
  Operand resolve(std::string_view name) const;
  void element_index(Operand& array);
  Operand address();
  Operand group(Operand::Kind kind, char close);
  bool at_name() const;
  std::span<const Operand> store(size_t first);
  Operand wrap(Operand::Kind kind, const Operand& item, std::string_view text);

  // read_constants.cpp
  Operand literal();
  int64_t integer_expression();
  uint64_t plain_integer(std::string_view what);
  uint32_t plain_uint32(std::string_view what);
  Constant number();
  Constant expression();
  Constant binary(int lowest_precedence);
  Constant unary();
  Constant apply(std::string_view op, Constant left, Constant right);

  std::string_view text_;
  Listener& listener_;
  const bool keeps_bodies_;
  Lexer lexer_;
  Module module_;
  Scopes scopes_;
  Function* function_ = nullptr;  // the one being read
  Arena* arena_;
  NameMap<const Form*> forms_;
  std::vector<Operand> operands_;  // a stack of those whose statement or brackets are still open
  std::vector<Statement> statements_;
  NameMap<bool> doubted_, doubted_in_function_;  // names seen in text that was skipped
  uint32_t nesting_ = 0, mistakes_ = 0, numbered_variables_ = 0, numbered_targets_ = 0;
  std::string debug_info_;  // the bytes of that section
  bool has_lost_label_ = false;
  std::string_view repeated_parameter_;  // a mistake only if a body follows
};

}  // namespace cuwhy::ptx
