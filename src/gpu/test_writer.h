// Writes the tests: the fast ones, which give a predicate, and the exact ones, which ask the routines.
#pragma once

#include "gpu/bounds_writer.h"

namespace cuwhy::gpu {

class TestWriter {
 public:
  TestWriter(Writer& out, BoundsWriter& bounds, const Linking& linking, const plan::FunctionPlan& plan)
      : out_(out), bounds_(bounds), linking_(linking), plan_(plan) {}

  void enter();

  // Each gives a predicate that holds if all is well.
  Value fast(std::span<const plan::Test> tests);
  Value hoisted(const plan::Loop& loop);
  Value exact(plan::StatementIndex statement);
  Value alone(plan::StatementIndex statement);  // the fast tests, then the exact ones if need be
  Value for_warp(const plan::CheckedAccess& access);

  // Empty if the access is always made.
  Value takes_part(const plan::CheckedAccess& access);
  Value address_of(const plan::Access& access) { return generic(access, base_of(access), access.offset); }

 private:
  // What one trip of a loop computes.
  struct Trip {
    std::vector<Value> bases;  // for each hoisted test
    Value counter, limit, repeats;
    std::map<plan::Register, Value> next;
  };

  const ptx::Instruction& instruction_at(plan::StatementIndex statement) const {
    return *plan::instruction_in(plan_.function.body[statement]);
  }
  ptx::Space space_of(const plan::Access& access) const { return linking_.placed(access.space); }
  bool is_windowed(const plan::Access& access) const {
    return space_of(access) != ptx::Space::generic && space_of(access) != ptx::Space::global;
  }

  plan::Test test_of(uint32_t access) const;
  Value base_of(const plan::Access& access);
  Value generic(const plan::Access& access, const Value& base, int64_t offset);
  void require(Value& all, std::string_view comparison, std::string_view type, const Value& left, const Value& right);
  void require_inside(Value& all, const plan::Test& test, plan::Source source, const Value& base);
  void require_aligned(Value& all, const plan::Test& test, const Value& base);
  Value width_of(const plan::Access& access);
  Value admit(const plan::CheckedAccess& access);

  Trip run_trip(const plan::Loop& loop, const std::map<plan::Register, Value>& inductions);
  Value last_trip(const plan::Loop& loop, const Trip& first);

  Writer& out_;
  BoundsWriter& bounds_;
  const Linking& linking_;
  const plan::FunctionPlan& plan_;
};

}  // namespace cuwhy::gpu
