// Which registers decide how a loop goes on. A count of its laps, or a back-off that only feeds nanosleep, does not.
#pragma once

#include <vector>

#include "plan/code.h"

namespace cuwhy::cpu {

// The checking layer has this word in the name of each function and label that it adds to a module.
inline bool is_added(std::string_view name) { return name.find("cuwhy") != std::string_view::npos; }

// The statements of one function that threads have been seen to run.
class LoopState {
 public:
  explicit LoopState(const ptx::Function& function);

  void note(plan::StatementIndex statement);
  // Takes in the statements noted since the last time. True if more registers now matter.
  bool update();

  bool matters(plan::Register reg) const { return reg >= matters_.size() || matters_[reg]; }
  bool writes_what_matters(const ptx::Instruction& instruction) const;
  // Whether a lap ends at this branch, if it leads backwards.
  bool is_own_branch(const ptx::Instruction& instruction) const;

 private:
  bool can_be_skipped(const ptx::Instruction& instruction) const;
  bool decides_something(plan::StatementIndex branch) const;

  const ptx::Function& function_;
  std::vector<plan::StatementIndex> labels_, noted_;
  std::vector<bool> is_noted_, matters_;
  size_t taken_in_ = 0;
};

}  // namespace cuwhy::cpu
