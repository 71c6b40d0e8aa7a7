// The SYNTAX rows of the instruction table, read from their notation when an opcode is first met.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/instructions.h"

namespace cuwhy::ptx {

struct Word {
  std::string_view text;  // without its dot
  std::string_view gate;
};

// A place in a mnemonic.
struct Slot {
  enum class Order : uint8_t { free, type, space, layout };  // slots of one kind are filled from left to right
  std::vector<Word> words;
  bool is_optional = false;
  Order order = Order::free;
};

// Applies when a word of `when` is written, and one of `with` if it has any. Each list is as in the notation.
struct Rule {
  char relation = 0;  // '!' excludes, '>' needs, '=' has the gate
  std::string_view when, with, then;
};

struct Syntax {
  std::vector<std::string_view> heads;  // what follows the opcode, such as ".async.bulk"
  std::vector<Slot> slots;
  std::vector<Rule> rules;
  std::string_view operands, gate;
};

class SyntaxTable {
 public:
  std::span<const Syntax> rows_of(Opcode opcode);

 private:
  std::string_view expanded(std::string_view text);

  std::map<Opcode, std::vector<Syntax>> rows_;
  std::deque<std::string> texts_;
};

// Whether any instruction takes this dotted word.
bool is_modifier(std::string_view word);

// The text of a SET row, not expanded.
std::string_view set_named(std::string_view name);

// Whether `written`, without its dot, is this word, which may be a pattern of shapes.
bool matches(std::string_view word, std::string_view written);

// The first of `modifiers` that is in a list such as "a|b@gate|c"; empty if there is none.
std::string_view find_listed(std::string_view list, std::span<const std::string_view> modifiers);

}  // namespace cuwhy::ptx
