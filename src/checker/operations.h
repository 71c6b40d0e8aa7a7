// A kernel, copy, set or free in a stream, and the bytes that it is certain to touch.
#pragma once

#include "checker/launch_log.h"
#include "checker/transfers.h"
#include "plan/footprint.h"

namespace cuwhy::checker {

class Operation {
 public:
  // One access of a kernel, or one side of a transfer.
  struct Touch {
    const plan::Footprint::Access* access;
    uint64_t base, width;
    uint64_t begin, end;  // hold all that it touches
    facts::Direction direction;
    bool is_atomic = false;
    std::optional<facts::Parameter> parameter;

    bool writes() const { return direction != facts::Direction::read; }
  };
  // Those of one array.
  struct Touches {
    uint64_t begin = UINT64_MAX, end = 0;
    bool writes = false;
    std::vector<Touch> all;
  };

  explicit Operation(LaunchRef launch);
  explicit Operation(const Transfer& transfer);
  explicit Operation(const Allocation& freed);

  Call call;
  LaunchRef launch;
  Transfer transfer;  // without a launch; a free is a set of all its bytes
  bool is_free = false;

  // A kernel that polls memory is ordered by more than its stream, and so is what follows it.
  bool may_wait() const;
  // Whether it can tell the host that all before it has ended.
  bool may_signal_host() const;

  // Worked out on first use: most operations never have an unordered neighbour.
  const std::vector<Touches>& touches();
  std::span<const plan::Range> variables() const { return footprint_->variables; }

 private:
  void add(size_t array, const Touch& touch);
  void add_kernel();
  void add_transfer();

  CUcontext context_ = nullptr;
  std::shared_ptr<const plan::Footprint> footprint_;
  std::optional<std::vector<Touches>> touches_;
};

}  // namespace cuwhy::checker
