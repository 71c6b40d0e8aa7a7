// Spreads a grid's blocks over the cores. They start in the order of their index, as look-back scans expect. A core
// runs one at a time, and takes on more only while those that it has wait for other blocks.
#include <sched.h>

#include <cfenv>
#include <condition_variable>
#include <cstring>
#include <list>
#include <thread>

#include "cpu/engine/program.h"
#include "cpu/engine/scheduler.h"
#include "cpu/engine/threads.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

class Worker {
 public:
  explicit Worker(Grid& grid) : grid_(grid), count_(grid.launch.grid.volume() / grid.launch.cluster.volume()) {}

  void run() {
    while (!grid_.stopped() && (!resident_.empty() || admit())) {
      const size_t before = resident_.size();
      for (std::unique_ptr<Cluster>& cluster : resident_)
        if (advance(*cluster)) spare_ = std::move(cluster);
      std::erase(resident_, nullptr);
      if (resident_.size() == before) relieve();
    }
  }

 private:
  bool admit() {
    const u64 number = grid_.next_cluster++;
    if (number >= count_) return false;
    resident_.push_back(spare_ ? std::move(spare_) : make_cluster(grid_));
    start_cluster(*resident_.back(), grid_, number);
    return true;
  }

  // All our blocks wait. Doubling their number keeps the polling in proportion to the work.
  void relieve() {
    const target::Gpu& gpu = grid_.services.gpu;
    const u64 blocks_per_sm = std::min<u64>(gpu.blocks_per_sm, gpu.threads_per_sm / grid_.launch.block.volume());
    bool admitted = false;
    for (size_t more = resident_.size(); more > 0 && resident_.size() < blocks_per_sm * gpu.multiprocessors; --more)
      admitted |= admit();
    if (!admitted) std::this_thread::yield();
  }

  Grid& grid_;
  const u64 count_;
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::unique_ptr<Cluster> spare_;
};

void work_on(Grid& grid) {
  std::fesetenv(FE_DFL_ENV);
  CUresult status = CUDA_SUCCESS;
  try {
    return Worker(grid).run();
  } catch (const Fault& fault) {
    status = fault.status;
  } catch (const Unsupported&) {
    status = CUDA_ERROR_INVALID_PTX;
  } catch (const std::bad_alloc&) {
    status = CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  }
  CUresult first = CUDA_SUCCESS;
  grid.status.compare_exchange_strong(first, status);
}

// Threads that join whichever grids are running.
class Helpers {
 public:
  Helpers() {
    cpu_set_t cores;
    const int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    for (int started = 1; started < count; ++started) start_thread([this] { serve(); });
  }

  void run(Grid& grid) {
    Job job{.grid = grid};
    std::unique_lock lock(mutex_);
    open_.push_back(&job);
    posted_.notify_all();
    work(job, lock);
    left_.wait(lock, [&] { return job.workers == 0; });
  }

 private:
  struct Job {
    Grid& grid;
    u32 workers = 0;
  };

  void work(Job& job, std::unique_lock<std::mutex>& lock) {
    ++job.workers;
    lock.unlock();
    work_on(job.grid);
    lock.lock();
    open_.remove(&job);
    if (--job.workers == 0) left_.notify_all();
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      posted_.wait(lock, [&] { return !open_.empty(); });
      work(*open_.front(), lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::list<Job*> open_;
};

}  // namespace

CUresult run_grid(const Launch& launch, Services& services) {
  static constinit std::atomic<u64> launches = 0;
  auto& memory = forever<AddressSpace>();
  Grid grid{.launch = launch, .services = services, .memory = memory, .id = ++launches};
  if (launch.kernel->takes_parameter_address) {
    grid.parameter_address = memory.allocate(AddressSpace::Area::constant, launch.parameters.size());
    std::memcpy(memory.backing(grid.parameter_address), launch.parameters.data(), launch.parameters.size());
  }
  if (launch.cooperative) {
    constexpr size_t workspace_size = 512;
    grid.workspace = memory.allocate(AddressSpace::Area::device, workspace_size);
    std::memset(memory.backing(grid.workspace), 0, workspace_size);
  }

  if (launch.grid == launch.cluster) {
    work_on(grid);
  } else {
    forever<Helpers>().run(grid);
  }

  for (const u64 address : {grid.parameter_address, grid.workspace})
    if (address != 0) memory.release(address);
  return grid.status;
}

}  // namespace cuwhy::cpu
