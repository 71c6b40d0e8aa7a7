#include "cpu/engine/deadlock.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <map>

#include "cpu/engine/children.h"
#include "cpu/engine/program.h"
#include "cpu/engine/watcher.h"
#include "facts/channel.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

using namespace std::chrono_literals;

// The first wait also lets the checking layer read what the kernel has recorded: it cannot once the context is dead.
constexpr auto first_patience = 300ms, most_patience = 2400ms, longest_gathering = 100ms;
constexpr u32 rounds_an_attempt = 24, most_attempts = 40;

struct Meeting {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<Residents*, pid_t> members;
  std::atomic<bool> is_called = false;
  size_t present = 0;
  u64 number = 0;
};

u64 unstarted_blocks(const Grid& grid) {
  const Launch& launch = grid.launch;
  return launch.grid.volume() - std::min(launch.grid.volume(), grid.next_cluster * launch.cluster.volume());
}

void end_with_report(Grid& grid, const Watcher& watcher) {
  const Launch& launch = grid.launch;
  facts::Deadlock deadlock{.launch = {.kernel = launch.kernel->name,
                                      .grid = launch.grid.size,
                                      .block = launch.block.size,
                                      .shared_bytes = launch.dynamic_shared,
                                      .call = *launch.call},
                           .waiters = watcher.waiters_of(grid),
                           .unstarted_blocks = unstarted_blocks(grid)};
  if (!deadlock.waiters.empty()) facts::send({facts::new_id(), std::move(deadlock)});
  grid.stop(CUDA_ERROR_LAUNCH_TIMEOUT);
}

void inspect(const Meeting& meeting, u32 rounds) {
  Watcher watcher;
  std::map<u64, Grid*> grids;
  std::vector<pid_t> threads;
  for (const auto& [member, thread] : meeting.members) {
    Grid& grid = member->grid;
    if (grid.children->any_ready()) return;
    if (grid.stopped() || (unstarted_blocks(grid) != 0 && grid.resident_clusters < grid.launch.most_resident)) return;
    for (const std::unique_ptr<Cluster>& cluster : member->clusters) {
      bool stands_still = true;
      if (cluster) grid.stop_on_fault([&] { stands_still = watcher.stands_still(*cluster, rounds); });
      if (!stands_still || grid.stopped()) return;
    }
    grids[grid.id] = &grid;
    threads.push_back(thread);
  }
  if (!watcher.is_beyond_help() && may_be_written_from_outside(watcher.global_polls(), threads)) return;
  if (!watcher.memory_is_unchanged()) return;
  for (const auto& [id, grid] : grids) end_with_report(*grid, watcher);
}

}  // namespace

Residents::Residents(Grid& grid) : grid(grid), patience_(first_patience) {
  auto& meeting = forever<Meeting>();
  static thread_local const pid_t thread = static_cast<pid_t>(syscall(SYS_gettid));  // gettid needs glibc 2.30
  const std::lock_guard lock(meeting.mutex);
  meeting.members[this] = thread;
}

Residents::~Residents() {
  auto& meeting = forever<Meeting>();
  const std::lock_guard lock(meeting.mutex);
  meeting.members.erase(this);
  if (meeting.is_called) meeting.changed.notify_all();
}

void Residents::offer_inspection() {
  auto& meeting = forever<Meeting>();
  if (!meeting.is_called.load(std::memory_order_relaxed)) return;
  std::unique_lock lock(meeting.mutex);
  if (!meeting.is_called) return;
  ++meeting.present;
  meeting.changed.notify_all();
  meeting.changed.wait(lock, [&, number = meeting.number] { return meeting.number != number; });
}

void Residents::note_stall() {
  const Clock::time_point now = Clock::now();
  if (stalled_since_ == Clock::time_point()) stalled_since_ = now;
  if (now - stalled_since_ < patience_) return;

  auto& meeting = forever<Meeting>();
  std::unique_lock lock(meeting.mutex);
  if (meeting.is_called.exchange(true)) return;
  meeting.present = 1;
  attempts_ = std::min(attempts_ + 1, most_attempts);
  if (meeting.changed.wait_for(lock, longest_gathering, [&] { return meeting.present == meeting.members.size(); }))
    inspect(meeting, attempts_ * rounds_an_attempt);
  meeting.is_called = false;
  ++meeting.number;
  meeting.changed.notify_all();

  // A kernel that is only slow loses a small part of its time to this.
  stalled_since_ = Clock::now();
  patience_ = std::max(std::min<Clock::duration>(2 * patience_, most_patience), 5 * (stalled_since_ - now));
}

}  // namespace cuwhy::cpu
