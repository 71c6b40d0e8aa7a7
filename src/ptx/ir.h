// A PTX module as it was written, with its names resolved. The IR does not change once parsed; its strings and spans
// live as long as the Module and the text that it was parsed from.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/instructions.h"
#include "ptx/types.h"

namespace cuwhy::ptx {

// A byte offset into the module's text.
using Position = uint32_t;

struct Operand {
  enum class Kind : uint8_t {
    reg,         // `index` counts the function's registers from 0
    special,     // `name` is whole: "%tid.x"
    variable,    // `index` into Module::variables; `value` is a byte offset, as in `table+8` or `table[2]`
    local,       // `index` into Function::variables, parameters included; `value` as for a variable
    function,    // `index` into Module::functions
    label,       // `index` into Function::labels
    unresolved,  // a name that nothing declares
    integer,     // `value`; constant expressions and WARP_SZ are folded
    f32,         // `value` holds the bits of a 0f literal
    f64,         // `value` holds the bits of a 0d or decimal literal
    sink,        // _
    address,     // [items[0] + value], or [value] with no items; a texture's or tensor's brackets hold several items
    vector,      // {items}
    list,        // (items), of a call
    pair,        // items[0]|items[1]
    generic,     // generic(items[0]) + value, in an initialiser
    byte_mask,   // value(items[0]), as in 0xFF00(table), in an initialiser
  };

  Kind kind = Kind::sink;
  bool inverted = false;     // !p
  bool negated = false;      // -a, of the video instructions
  bool unified : 1 = false;  // [a].unified
  bool has_selector : 1 = false;
  bool has_offset : 1 = false;  // a name with `+n` after it, even if n is 0
  uint32_t index = 0;
  int64_t value = 0;
  std::string_view name;  // as written, with any selector: "%r1", "v.x", "r2.b0"; all the text of what is not a name
  // Two rare forms: the register in `r+4` has a `value`, and the variable in `table[r+1]` has the index as its item.
  // Where an instruction accesses `table[...]`, an address is put around it.
  std::span<const Operand> items;

  // What follows a register's name, such as ".x" or ".h1"; empty for most.
  std::string_view selector() const;
  bool is_literal() const { return kind == Kind::integer || kind == Kind::f32 || kind == Kind::f64; }
  // Of an initialiser's vector. See Listener for why this can be more than the number of items.
  uint64_t element_count() const;
};

// What a mnemonic such as `ld.global.v4.f32` says. Instructions that are spelt alike share one.
struct Form {
  std::string_view mnemonic;
  Opcode opcode = Opcode::unknown;          // its first word
  std::vector<std::string_view> modifiers;  // all the other words, in order, each with its dot
  std::vector<Type> types;                  // those that are types, in order
  std::vector<Space> spaces;                // those that are state spaces, in order
  uint32_t vector = 1;                      // 4 for .v4
  uint32_t id = 0;                          // counts the module's forms from 0

  bool has(std::string_view modifier) const;
  Type type() const { return types.empty() ? Type::none : types.front(); }
  Space space() const { return spaces.empty() ? Space::generic : spaces.front(); }
};

struct Instruction {
  const Form* form = nullptr;
  const Operand* guard = nullptr;  // @p or @!p
  std::span<const Operand> operands;
};

// Where code came from: `.loc file line column`, and for inlined code the call that it stands for.
struct SourcePoint {
  uint32_t file = 0, line = 0, column = 0;
  bool operator==(const SourcePoint&) const = default;
};
struct Loc {
  SourcePoint point;
  std::optional<SourcePoint> inlined_at;
  std::string_view function_name;  // a label of .debug_str, with any "+offset"
};

enum class Linkage : uint8_t { internal, visible, external, weak, common };

// A variable or parameter in any state space. Registers are declared by Registers.
struct Variable {
  std::string_view name;
  Position position = 0;
  Linkage linkage = Linkage::internal;
  Space space = Space::global;
  Type type = Type::none;
  uint32_t vector = 1;
  uint32_t alignment = 0;            // 0 where none is written
  std::vector<uint64_t> dimensions;  // 0 for []
  bool managed = false;
  std::string_view attributes;           // as written: ".attribute(.managed)", ".ptr .global .align 16"
  const Operand* initializer = nullptr;  // nested vectors for an array

  // The outer dimension `[]` counts what the initialiser holds, or 0 without one.
  uint64_t size() const;
  uint32_t effective_alignment() const;
};

// `.reg .b32 %r<20>` or `.reg .b32 lane`: the registers `first` to `first + count - 1`.
struct Registers {
  std::string_view name;
  Position position = 0;
  Type type = Type::none;
  uint32_t vector = 1;
  bool numbered = false;
  uint32_t first = 0, count = 1;
};

// A directive with plain arguments: `.maxntid 256, 1, 1`, `.pragma "nounroll"`, `.noreturn`, `.alias a, b`.
struct Directive {
  std::string_view name;               // with the dot
  std::span<const Operand> arguments;  // a string is `unresolved`, with its quotes in `name`
};

struct Label {
  enum class Kind : uint8_t { code, branch_targets, call_targets, call_prototype };
  std::string_view name;
  Kind kind = Kind::code;
  std::span<const Operand> targets;           // of .branchtargets and .calltargets
  std::vector<Variable> results, parameters;  // of .callprototype
  bool no_return = false;
  std::vector<Directive> directives;  // of .callprototype, .noreturn included
  Position position = 0;
};

struct DefineLabel {
  uint32_t index;
};  // into Function::labels
struct DeclareVariable {
  uint32_t index;
};  // into the variables of the Function, or of the Module
struct DeclareRegisters {
  uint32_t index;
};  // into Function::registers
struct OpenScope {};
struct CloseScope {};

struct Statement {
  Position position = 0;
  std::variant<Instruction, const Loc*, DefineLabel, DeclareVariable, DeclareRegisters, const Directive*, OpenScope,
               CloseScope>
      what;
};

struct Function {
  std::string_view name;
  Position position = 0;
  Linkage linkage = Linkage::internal;
  bool is_kernel = false;
  bool has_body = false;
  bool damaged = false;         // it has a syntax error, so parts are missing; never so in what `parse` returns
  bool damaged_header = false;  // the error is before its body
  Position end = 0;             // of the closing brace
  std::string_view attributes;  // as written
  std::vector<Operand> results, parameters;  // each `local` (a .param) or `reg`
  std::vector<Directive> directives;         // between the parameters and the body
  std::vector<Variable> variables;
  std::vector<Registers> registers;  // by ascending `first`
  std::vector<Label> labels;
  std::vector<Statement> body;
  std::vector<const Operand*> undeclared;  // the uses of names that nothing declares, in order

  uint32_t register_count() const;
  const Registers& declaration_of(uint32_t register_index) const;
};

struct SourceFile {
  uint32_t index = 0;
  std::string_view path;   // as written between the quotes
  std::string_view stamp;  // the time and size that may follow, as written: ", 1339013327, 64118"
};

// `.section .debug_info { ... }`
struct Section {
  std::string_view name;
  std::string_view content;  // the text between the braces
  std::vector<std::string_view> labels;
};

// One of a module's top-level statements.
struct Item {
  enum class Kind : uint8_t { variable, external_variable, declaration, definition, directive, file, section };
  Kind kind = Kind::variable;
  uint32_t index = 0;  // into the Module's list of that kind
};

struct Module {
  uint32_t version = 0;                   // 90 for .version 9.0
  std::vector<std::string_view> targets;  // "sm_90a", "debug"
  uint32_t address_size = 0;              // 0 where none is written
  std::vector<Variable> variables;
  std::vector<Function> functions;  // one for each name: a definition takes the place of its declarations
  std::vector<Directive> directives;
  std::vector<SourceFile> files;
  std::vector<Section> sections;
  std::vector<Item> order;  // as written
  Position version_position = 0, address_size_position = 0;

  const Function* find_function(std::string_view name) const;

  struct Storage;  // owns what the spans and pointers refer to
  std::shared_ptr<Storage> storage;
};

}  // namespace cuwhy::ptx
