#pragma once

#include <string_view>

#include "ptx/diagnostic.h"
#include "ptx/ir.h"
#include "support/result.h"

namespace cuwhy::ptx {

// `text` must outlive the module. A failure names the first mistake of syntax, with its line. Unknown instructions and
// names are not failures: they are carried through.
Result<Module> parse(std::string_view text);

// Hears of a module's parts as they are read. So that memory stays small, a body is dropped once it has been heard of,
// and in an initialiser a literal stands also for the `index` literals of its kind that follow it.
// Outside a body, an `unresolved` operand has index 1 if its declaration may have been in text that could not be read.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void mistake(Diagnostic diagnostic) = 0;
  virtual void header(const Module& module) = 0;
  // `earlier` is what the same name was declared as before, if anything.
  virtual void variable(const Variable& variable, const Variable* earlier) = 0;
  virtual void signature(const Function& function, const Function* earlier) = 0;
  virtual void body(const Function& function) = 0;
  virtual void end() = 0;
};

// Reads on after each mistake.
void parse(std::string_view text, Listener& listener);

}  // namespace cuwhy::ptx
