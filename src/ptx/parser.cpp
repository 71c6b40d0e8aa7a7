#include "ptx/parser.h"

#include <algorithm>

#include "ptx/reader.h"

namespace cuwhy::ptx {
namespace {

// Other mistakes leave a module that can still be printed, and are the validator's to weigh.
class FirstSyntaxError final : public Listener {
 public:
  void mistake(Diagnostic diagnostic) override {
    const bool is_fatal = diagnostic.kind == "ptx-syntax" || diagnostic.kind == kLimitKind;
    if (is_fatal && !first) first = std::move(diagnostic);
  }
  void header(const Module&) override {}
  void variable(const Variable&, const Variable*) override {}
  void signature(const Function&, const Function*) override {}
  void body(const Function&) override {}
  void end() override {}

  std::optional<Diagnostic> first;
};

}  // namespace

Result<Module> parse(std::string_view text) {
  FirstSyntaxError errors;
  Module module = Reader(text, errors, true).read();
  if (!errors.first) return module;
  const auto line = 1 + std::ranges::count(text.substr(0, errors.first->position), '\n');
  return failure("line " + std::to_string(line) + ": " + errors.first->message);
}

void parse(std::string_view text, Listener& listener) { Reader(text, listener, false).read(); }

}  // namespace cuwhy::ptx
