// Writes the code that keeps a taint beside each register that may hold an unset value. See plan/tracking.h.
#pragma once

#include "gpu/writer.h"
#include "plan/tracking.h"

namespace cuwhy::gpu {

// A taint, and a bit for each byte that it covers. Both are empty where no taint can be.
struct TaintedBytes {
  Value taint, unset;
};

class TaintWriter {
 public:
  TaintWriter(Writer& out, const plan::FunctionTracking& tracking) : out_(out), tracking_(tracking) {}

  // `of_unset` is the taint that registers have before their first write.
  void enter(const Value& of_unset);

  // Empty if it cannot have one.
  Value of(const ptx::Operand& operand) const;
  // Of the scalar or vector that a store stores.
  TaintedBytes of_stored(const ptx::Operand& data, uint32_t width);

  // Each goes before the instruction.
  void propagate(const ptx::Instruction& instruction);
  void load(const ptx::Instruction& instruction, const TaintedBytes& loaded, uint32_t width);

 private:
  Value highest(const Value& a, const Value& b);
  Value chosen(const Value& predicate, const Value& if_true, const Value& if_false);
  Value whole(const Value& taint);
  Value in_part(const Value& taint);
  Value of_logic(const ptx::Instruction& instruction);
  Value of_shuffle(const ptx::Instruction& instruction);
  Value of_result(const ptx::Instruction& instruction);
  void assign(const ptx::Instruction& instruction, const ptx::Operand& destination, const Value& taint);

  Writer& out_;
  const plan::FunctionTracking& tracking_;
  std::map<plan::Register, Value> taints_;
};

}  // namespace cuwhy::gpu
