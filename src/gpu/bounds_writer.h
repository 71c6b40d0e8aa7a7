// Writes the code that keeps bounds beside pointers.
#pragma once

#include "gpu/writer.h"

namespace cuwhy::gpu {

struct BoundsValues {
  Value low, high;
};

// What a call must pass on, and a test must hand to the routines.
struct LaunchValues {
  Value table, serial, caller;
};

inline constexpr const char* launch_parameter = "cuwhy_launch";

class BoundsWriter {
 public:
  // A kernel whose parameters leave no room for bounds looks them up.
  BoundsWriter(Writer& out, const Linking& linking, const plan::FunctionPlan& plan, bool kernel_takes_bounds)
      : out_(out), linking_(linking), plan_(plan), kernel_takes_bounds_(kernel_takes_bounds) {}

  // The parameters that the function takes after its own.
  std::vector<std::string> added_parameters() const;
  void enter();

  LaunchValues launch();
  BoundsValues of(plan::Source source);

  // The generic address of `address`, which counts from the start of a space other than the global one.
  Value in_window(ptx::Space space, const Value& address);
  Value size_of(const plan::Origin& variable);  // 32 bits
  Value end_of_shared();                        // 32 bits

  // After a statement: the bounds that it derives, and those that must be looked up.
  void derive(plan::StatementIndex statement);
  void look_up(plan::StatementIndex statement);

  // Says that the call at `statement` returns bounds after its result, in this variable.
  void expect_bounds_from(plan::StatementIndex statement, std::string variable) {
    results_[statement] = std::move(variable);
  }

 private:
  BoundsValues& held(plan::Source source);
  BoundsValues of_variable(const plan::Origin& origin);
  BoundsValues found(const Value& address);
  BoundsValues loaded(std::string_view parameter, uint32_t offset);
  Value argument(const plan::Origin& origin);
  void assign(const BoundsValues& to, const BoundsValues& from, std::string_view guard = {});
  void derive(const plan::Derivation& derivation, std::string_view guard);

  Writer& out_;
  const Linking& linking_;
  const plan::FunctionPlan& plan_;
  bool kernel_takes_bounds_;
  LaunchValues received_;
  std::map<plan::Source, BoundsValues> held_;
  std::map<plan::StatementIndex, std::string> results_;
  std::vector<BoundsValues> last_found_;
  std::map<uint32_t, uint32_t> last_found_of_origin_;
};

}  // namespace cuwhy::gpu
