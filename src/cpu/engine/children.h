// The grids that a grid launches (dynamic parallelism). They run one at a time, in the order of their launches, which
// satisfies every stream and event on the device. None starts until its parent has ended, or waits.
#pragma once

#include <deque>
#include <map>

#include "cpu/engine/launch.h"

namespace cuwhy::cpu {

class Children {
 public:
  // The kernels of one module, by function. A launch from the host shares them with all its descendants.
  struct Kernels {
    std::mutex mutex;
    std::map<uint32_t, std::shared_ptr<Kernel>> all;
  };
  using Thread = std::array<uint64_t, 2>;  // its block's number, and its own in that

  Children(const Launch& parent, Services& services, Kernels& kernels)
      : parent_(parent), services_(services), kernels_(kernels) {}
  Children(const Children&) = delete;
  ~Children();

  // Gives the address at which to write the arguments; 0 if no such launch is possible.
  uint64_t prepare(uint64_t function, Extent grid, Extent block, uint32_t dynamic_shared);
  // False if `prepare` did not give that address. A tail launch waits for the parent's end and for all other children.
  bool submit(uint64_t arguments, bool is_tail);

  // What cudaGetLastError would give that thread.
  int& last_error(Thread thread);

  bool any_ready();
  // Runs those that need not wait for the parent's end, unless another core is doing so.
  CUresult run_ready();
  // All that are left, in order.
  std::deque<Launch> take_rest();

 private:
  std::shared_ptr<Kernel> kernel_at(uint64_t address);

  const Launch& parent_;
  Services& services_;
  Kernels& kernels_;
  std::mutex mutex_, running_;
  std::map<uint64_t, Launch> prepared_;
  std::deque<Launch> ready_, tails_;
  std::map<Thread, int> errors_;
};

}  // namespace cuwhy::cpu
