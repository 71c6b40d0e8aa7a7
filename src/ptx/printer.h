#pragma once

#include <functional>
#include <string>

#include "ptx/ir.h"

namespace cuwhy::ptx {

std::string print(const Module& module);

// How another unit would declare it.
Variable as_external(Variable variable);

// Appends IR to a string as PTX. Nothing but a whole function ends in a newline.
struct Printer {
  std::string& out;
  // If set, gives the text of each register, variable, function and label, without its selector or offset. It is asked
  // about uses only: a declaration keeps the name that it is given.
  std::function<std::string(const Operand&)> rename;

  void operand(const Operand& operand);
  void instruction(const Instruction& instruction);  // with its guard and semicolon
  void variable(const Variable& variable);           // with its linkage and initialiser, without a semicolon
  void directive(const Directive& directive);        // with a semicolon if its kind takes one
  void loc(const Loc& loc);
  void label_definition(const Label& label);  // what follows "name:"; nothing for a label of code
  void function(const Function& function);    // the definition, or the declaration if it has no body
  void declaration(const Function& function);
  void header(const Module& module);           // .version, .target and .address_size, each on its line
  void item(const Module& module, Item item);  // whole, with its newline
};

}  // namespace cuwhy::ptx
