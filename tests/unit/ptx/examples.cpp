// ptx_examples SEED COUNT: prints about COUNT random instructions for each row of the table, one to a line, for the
// test that has ptxas judge them. Registers are named by their type: %b32_0.
#include <fmt/core.h>

#include <random>
#include <utility>

#include "ptx/parser.h"
#include "ptx/validate/mnemonics.h"
#include "ptx/validate/notation.h"

namespace cuwhy::ptx {
namespace {

using Shape = Expected::Shape;

class Examples {
 public:
  explicit Examples(unsigned seed) : random_(seed) {}

  void print(Opcode opcode, int count) {
    for (const Syntax& row : table_.rows_of(opcode)) {
      const int wanted = count * static_cast<int>(row.heads.size() + row.rules.size() / 2);
      for (int printed = 0, tries = 0; printed < wanted && tries < 100 * wanted; ++tries)
        printed += print_one(opcode, row);
    }
  }

 private:
  template <class List>
  const auto& pick(const List& list) {
    return list[random_() % list.size()];
  }

  std::string mnemonic(Opcode opcode, const Syntax& row) {
    std::string text = fmt::format("{}{}", name_of(opcode), pick(row.heads));
    for (const Slot& slot : row.slots) {
      if (slot.is_optional && random_() % 5 < 3) continue;
      text += fmt::format(".{}", pick(slot.words).text);
    }
    const size_t wildcard = text.find_first_of("*%");
    return wildcard == std::string::npos ? text : text.replace(wildcard, 1, std::to_string(8 + random_() % 32 * 8));
  }

  bool print_one(Opcode opcode, const Syntax& row) {
    std::string line = mnemonic(opcode, row);
    const std::string text = ".version 9.0 .target sm_90 .entry k { " + line + "; }";
    const Module module = parse(text).value();
    const Verdict verdict = judge(*std::get<Instruction>(module.functions[0].body[0].what).form, table_, {});
    if (verdict.mistake) return false;
    std::string_view separator = " ";
    for (const Expected& expected : pick(verdict.signatures).operands) {
      line += std::string(std::exchange(separator, ", ")) + operand(expected);
    }
    fmt::print("{};\n", line);
    return true;
  }

  static std::string reg(Type type, uint32_t number = 0) {
    return type == Type::pred ? "%pred_0" : fmt::format("%b{}_{}", width_of(type), number);
  }

  static std::string vector(const Expected& expected) {
    std::string text;
    for (uint32_t i = 0; i < expected.length; ++i) text += (i ? ", " : "{") + reg(expected.type, i);
    return text + "}";
  }

  std::string operand(const Expected& expected) {
    switch (expected.shape) {
      case Shape::value: return reg(expected.type) + (expected.has('!') ? "|%pred_1" : "");
      case Shape::constant: return std::to_string(number_in(expected.values));
      case Shape::vector: return vector(expected);
      case Shape::address: return "[%b64_0]";
      case Shape::tensor_memory: return "[%b32_0]";
      case Shape::handle: return "[%b64_0]";
      case Shape::label: return "LABEL";
      case Shape::targets: return "TARGETS";
      case Shape::call: return "function";
      case Shape::sink: return "_";
      default: return "[%b64_0, " + vector(expected) + "]";
    }
  }

  std::mt19937 random_;
  SyntaxTable table_;
};

}  // namespace
}  // namespace cuwhy::ptx

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a crash fails the test
  using namespace cuwhy::ptx;
  if (argc != 3) return 2;
  Examples examples(number_in(argv[1]));
  const int count = number_in(argv[2]);
#define OPCODE(id, word, effect, writes) examples.print(Opcode::id, count);
#include "ptx/instructions.def"
}
