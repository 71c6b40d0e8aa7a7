// Spreads a grid's blocks over the cores. They start in the order of their index, as look-back scans expect. A core
// runs one at a time, and takes on more only while those that it has wait for other blocks.
#include <sched.h>

#include <cfenv>
#include <condition_variable>
#include <cstring>
#include <list>
#include <thread>

#include "cpu/engine/children.h"
#include "cpu/engine/deadlock.h"
#include "cpu/engine/program.h"
#include "cpu/engine/scheduler.h"
#include "cpu/engine/threads.h"
#include "gpu/watch.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

class Worker {
 public:
  explicit Worker(Grid& grid)
      : grid_(grid), count_(grid.launch.grid.volume() / grid.launch.cluster.volume()), residents_(grid) {}

  void run() {
    auto& clusters = residents_.clusters;
    while (!grid_.stopped() && (!clusters.empty() || admit())) {
      const size_t before = clusters.size();
      for (std::unique_ptr<Cluster>& cluster : clusters) {
        if (advance(*cluster, std::max<u32>(laps_a_turn / before, least_laps))) {
          spare_ = std::move(cluster);
          --grid_.resident_clusters;
        }
        residents_.offer_inspection();
        if (grid_.stopped()) return;
      }
      std::erase(clusters, nullptr);
      if (clusters.size() != before || relieve()) {
        residents_.note_progress();
      } else if (grid_.children->any_ready()) {
        grid_.stop(grid_.children->run_ready());
      } else {
        residents_.note_stall();
        if (++stalls_ % stalls_a_yield == 0) std::this_thread::yield();
      }
    }
  }

 private:
  static constexpr u32 laps_a_turn = 1 << 18, least_laps = 64;
  // On a busy machine each yield costs a whole time slice.
  static constexpr u32 stalls_a_yield = 1024;

  bool admit() {
    if (grid_.next_cluster >= count_) return false;
    const u64 number = ++grid_.resident_clusters <= grid_.launch.most_resident ? grid_.next_cluster++ : count_;
    if (number >= count_) {
      --grid_.resident_clusters;
      return false;
    }
    residents_.clusters.push_back(spare_ ? std::move(spare_) : make_cluster(grid_));
    start_cluster(*residents_.clusters.back(), grid_, number);
    return true;
  }

  // All our blocks wait. Doubling their number keeps the polling in proportion to the work.
  bool relieve() {
    const size_t before = residents_.clusters.size();
    while (residents_.clusters.size() < 2 * before && admit()) continue;
    return residents_.clusters.size() != before;
  }

  Grid& grid_;
  const u64 count_;
  Residents residents_;
  std::unique_ptr<Cluster> spare_;
  u32 stalls_ = 0;
};

void work_on(Grid& grid) {
  std::fesetenv(FE_DFL_ENV);
  Worker worker(grid);  // it must outlast a fault, or the blocks that are left would seem to wait in vain
  grid.stop_on_fault([&] { worker.run(); });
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

// What such a kernel finds depends on the order of its blocks, so one core runs them all.
bool keeps_shadows(const ptx::Function& kernel) {
  return !kernel.parameters.empty() && kernel.parameters.back().name.starts_with(gpu::watch_parameter);
}

CUresult run_alone(const Launch& launch, Services& services, Children& children) {
  static constinit std::atomic<u64> launches = 0;
  auto& memory = forever<AddressSpace>();
  Grid grid{.launch = launch, .services = services, .memory = memory, .id = ++launches, .children = &children};
  if (launch.kernel->takes_parameter_address) {
    grid.parameter_address = memory.allocate(AddressSpace::Area::constant, launch.parameters.size());
    std::memcpy(memory.backing(grid.parameter_address), launch.parameters.data(), launch.parameters.size());
  }
  if (launch.cooperative) {
    constexpr size_t workspace_size = 512;
    grid.workspace = memory.allocate(AddressSpace::Area::device, workspace_size);
    std::memset(memory.backing(grid.workspace), 0, workspace_size);
  }

  std::fesetenv(FE_DFL_ENV);
  grid.stop_on_fault([&] { compute_invariants(grid); });
  if (launch.grid == launch.cluster || keeps_shadows(launch.kernel->function())) {
    work_on(grid);
  } else {
    forever<Helpers>().run(grid);
  }

  for (const u64 address : {grid.parameter_address, grid.workspace})
    if (address != 0) memory.release(address);
  return grid.status;
}

}  // namespace

// Depth first, but with no recursion: a chain of tail launches can be of any length.
CUresult run_grid(const Launch& launch, Services& services) {
  Children::Kernels kernels;
  std::vector<Launch> pending{launch};
  while (!pending.empty()) {
    const Launch next = std::move(pending.back());
    pending.pop_back();
    Children children(next, services, kernels);
    if (const CUresult status = run_alone(next, services, children); status != CUDA_SUCCESS) return status;
    std::deque<Launch> rest = children.take_rest();
    std::move(rest.rbegin(), rest.rend(), std::back_inserter(pending));
  }
  return CUDA_SUCCESS;
}

}  // namespace cuwhy::cpu
