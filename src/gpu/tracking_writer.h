// Writes the calls that keep the shadows up to date, in the twin that looks for races and unset values.
#pragma once

#include "gpu/taint_writer.h"
#include "gpu/test_writer.h"

namespace cuwhy::gpu {

class TrackingWriter {
 public:
  TrackingWriter(Writer& out, BoundsWriter& bounds, TestWriter& tests, const ptx::Function& function,
                 const plan::FunctionTracking& tracking)
      : out_(out), bounds_(bounds), tests_(tests), function_(function), tracking_(tracking), taints_(out, tracking) {}

  // What the function takes after the parameters for bounds, and what its calls pass for those.
  std::vector<std::string> added_parameters() const;
  std::vector<Writer::Argument> added_arguments() const;
  void enter();

  // Around each statement. `allowed` is empty unless its accesses may be suppressed.
  void before(plan::StatementIndex at, const ptx::Instruction& instruction, const Value& allowed);
  void after(plan::StatementIndex at, const ptx::Instruction& instruction);

 private:
  Value is_wanted(uint64_t bits);
  Value local_address(std::string_view variable);
  void clear_frame_shadow();
  Value hash_of(const ptx::Operand& data, uint32_t width);
  Value site_of(const plan::TrackedAccess& access);
  Value start_of(const plan::TrackedAccess& access);
  TaintedBytes track(plan::StatementIndex at, const plan::TrackedAccess& access, const Value& allowed,
                     const TaintedBytes& stored, const Value& hash);
  void track_all(plan::StatementIndex at, const ptx::Instruction& instruction, const Value& allowed);
  void note_use(const ptx::Operand* operand, uint32_t site_plus_one, const Value& condition);
  void report_use();

  Writer& out_;
  BoundsWriter& bounds_;
  TestWriter& tests_;
  const ptx::Function& function_;
  const plan::FunctionTracking& tracking_;
  TaintWriter taints_;
  Value tracker_, wanted_;
};

}  // namespace cuwhy::gpu
