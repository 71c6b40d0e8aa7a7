#pragma once

#include "plan/origins.h"

namespace cuwhy::plan {

// The powers of two that registers' values are known to be multiples of, so that most alignment tests can go.
class Alignments {
 public:
  Alignments(const ptx::Module& module, const ptx::Function& function, Origins& origins);

  enum class Proof {
    none,
    always,
    if_argument_is,  // the address is as well aligned as the kernel argument that it comes from
  };
  Proof of(const Access& access) const;

 private:
  // Counts of trailing zero bits. The second takes the argument that the value comes from to be fully aligned.
  struct Zeros {
    uint8_t always, given_argument;
    bool operator==(const Zeros&) const = default;
  };
  Zeros zeros_of(const ptx::Operand& operand) const;
  Zeros zeros_of_result(const ptx::Instruction& instruction, Source source) const;

  const ptx::Module& module_;
  const ptx::Function& function_;
  std::vector<Source> argument_of_;  // the kernel argument that alone reaches each register
  std::vector<Zeros> zeros_;
};

}  // namespace cuwhy::plan
