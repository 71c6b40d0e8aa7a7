// What the driver asks of the engine: run this grid.
#pragma once

#include <cuda.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cpu/engine/address_space.h"
#include "target/gpus.h"

namespace cuwhy::facts {
struct Call;
}

namespace cuwhy::cpu {

class Kernel;

struct Extent {
  std::array<uint32_t, 3> size{1, 1, 1};

  uint64_t volume() const { return uint64_t{size[0]} * size[1] * size[2]; }
  std::array<uint32_t, 3> point(uint64_t index) const {
    return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
            static_cast<uint32_t>(index / size[0] / size[1])};
  }
  bool operator==(const Extent&) const = default;
};

struct Launch {
  std::shared_ptr<Kernel> kernel;
  Extent grid, block, cluster;
  bool explicit_cluster = false;
  bool cooperative = false;
  uint32_t dynamic_shared = 0;
  std::vector<char> parameters;
  uint64_t most_resident = 1;  // how many of its clusters the GPU holds at once
  std::shared_ptr<const facts::Call> call;
};

// What the kernels of one context share beside memory.
struct Services {
  target::Gpu gpu;
  size_t heap_size = 8 << 20;
  size_t output_limit = 1 << 20;

  std::mutex mutex;  // guards the rest
  uint64_t heap_address = 0;
  std::optional<RangeAllocator> heap;
  std::string output, errors;  // of printf and assert, until the host next synchronises
};

// Runs the grid and those that it launches to their end or the first fault, on this thread and on the other cores.
CUresult run_grid(const Launch& launch, Services& services);

// What the engine asks of the driver: could the host, a stream or another process still write to one of these? The
// threads that run kernels are left out.
bool may_be_written_from_outside(std::span<const uint64_t> addresses, std::span<const pid_t> kernel_threads);

}  // namespace cuwhy::cpu
