#pragma once

#include "plan/origins.h"

namespace cuwhy::plan {

// Reads from each instruction how it derives a value's bounds, and records that in an Origins.
class Deriver {
 public:
  explicit Deriver(Origins& origins) : origins_(origins), function_(origins.function_) {}
  void run();

 private:
  // What an instruction does to its inputs, before we know which of them may be pointers.
  enum class Rule : uint8_t { integer, copy, narrow, sum, difference, bits, select };
  struct Definition {
    StatementIndex statement;
    Register target;
    Rule rule;
    Source a, b;
    const ptx::Operand* predicate = nullptr;
  };

  void read_parameters();
  void read(StatementIndex at, const ptx::Instruction& instruction);
  void read_load(StatementIndex at, const ptx::Instruction& load);
  Definition read_arithmetic(StatementIndex at, const ptx::Instruction& instruction);
  Source input(const ptx::Operand& operand);
  Source loaded_from_parameter(const ptx::Operand& symbol, int64_t offset);
  Source returned_by(StatementIndex call);

  bool may_point(Source source) const;
  bool surely_points(Source source) const;
  bool is_distance(Source source) const;
  void classify();
  Derivation resolve(const Definition& definition);

  Origins& origins_;
  const ptx::Function& function_;
  std::vector<Definition> definitions_;
  std::vector<bool> converted_, surely_points_, is_distance_;
  std::map<uint32_t, StatementIndex> call_with_result_;  // by the variable that takes the result
};

}  // namespace cuwhy::plan
