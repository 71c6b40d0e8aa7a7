// The latest launches. A fault comes to light after its launch, and is told in terms of what was passed then.
#pragma once

#include "checker/twins.h"

namespace cuwhy::checker {

struct Shape {
  facts::Dim3 grid = {}, block = {};
  uint32_t shared_bytes = 0;
  facts::Dim3 cluster = {};  // if the launch asks for one

  uint64_t threads_in_block() const { return uint64_t{block[0]} * block[1] * block[2]; }
};

struct LaunchRecord {
  struct Pointer {
    facts::Parameter parameter;
    uint64_t value;
    AllocationRef allocation;
    gpu::Bounds bounds;
  };

  uint32_t serial = 0;
  std::shared_ptr<Kernel> kernel;
  std::shared_ptr<CheckedKernel> checked;  // null if it ran as it is
  Shape shape;
  Call call;
  std::string arguments;          // their bytes, laid out as `parameters()` says
  std::vector<Pointer> pointers;  // those whose bounds a checked kernel was given

  std::span<const gpu::LoweredKernel::Parameter> parameters() const;
  uint64_t word_at(uint32_t parameter, uint32_t offset) const;
  facts::Launch as_fact() const;
};
using LaunchRef = std::shared_ptr<const LaunchRecord>;

// Gives the record its serial. A graph's kernels are kept apart, since they may run at any later time.
void log_launch(const std::shared_ptr<LaunchRecord>& record, bool in_graph);

// Null if it is too long ago.
LaunchRef find_launch(uint32_t serial);

// Newest first.
std::vector<LaunchRef> recent_launches();

}  // namespace cuwhy::checker
