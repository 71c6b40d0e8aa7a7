// What depends on what in one function, through its values and through its branches.
#pragma once

#include <functional>

#include "plan/code.h"
#include "ptx/validate/flow.h"

namespace cuwhy::plan {

class Dependences {
 public:
  using Test = std::function<bool(StatementIndex, const ptx::Instruction&)>;

  // All that may turn out otherwise if some instructions' results do.
  struct Influence {
    std::vector<bool> registers;
    std::vector<bool> statements;  // whether they run at all
    std::vector<StatementIndex> branches;

    bool reaches(const ptx::Operand* operand) const {
      return operand && is_register(*operand) && registers[operand->index];
    }
  };

  explicit Dependences(const ptx::Function& function);

  // A branch is passed over if one of its ways never comes to an instruction that is `of_interest`: the threads that
  // are still of interest after it all went the same way.
  Influence influence(const Test& is_source, const Test& of_interest = {}) const;

  // By register: these, and all that is computed from them by instructions that `carry`.
  std::vector<bool> following(std::vector<Register> registers, const Test& carries) const;
  // By statement: those from whose results these are computed.
  std::vector<bool> feeding(std::vector<Register> registers) const;

  // Those that some path reads before it has written them.
  std::vector<Register> maybe_unset() const;

  std::span<const StatementIndex> readers(Register reg) const { return readers_[reg]; }
  std::span<const StatementIndex> writers(Register reg) const { return writers_[reg]; }
  uint32_t block_of(StatementIndex at) const { return block_of_[at]; }
  const ptx::Instruction& instruction(StatementIndex at) const { return *instruction_in(function_.body[at]); }

 private:
  std::span<const StatementIndex> statements_in(uint32_t block) const;
  std::vector<bool> blocks_that_come_to(const Test& wanted) const;
  std::vector<uint32_t> claim_region(uint32_t branch, std::vector<bool>& claimed) const;

  const ptx::Function& function_;
  ptx::Flow flow_;
  std::vector<uint32_t> joins_;  // empty if the flow is too tangled to follow
  std::vector<std::vector<uint32_t>> predecessors_;
  std::vector<StatementIndex> statement_of_step_;
  std::vector<uint32_t> block_of_;
  std::vector<std::vector<StatementIndex>> readers_, writers_;
};

// Whether it reads a special register that differs between the threads of a block, or from one moment to the next.
bool reads_thread_register(const ptx::Instruction& instruction);

// Whether it loads from one of the function's own parameters, by name.
const ptx::Operand* parameter_loaded(const ptx::Function& function, const ptx::Instruction& instruction);

}  // namespace cuwhy::plan
