#include "checker/stalls.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <list>
#include <thread>
#include <utility>

#include "checker/launch_log.h"
#include "checker/library_failures.h"
#include "checker/lifetime.h"
#include "checker/sampler.h"
#include "facts/channel.h"
#include "image/bytes.h"
#include "image/contents.h"
#include "image/device_code.h"
#include "image/memory.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kTick = 100ms;
constexpr auto kNoticeableCompilation = 2s, kNoticeableWait = 1s, kLongestPauseInCompilation = 1s;
constexpr uint32_t kLooksAfterCall = 4, kMostTicksBetweenLooks = 16;
constexpr size_t kMostSuspects = 4;

// Written by its thread, without a locked instruction, since every call passes here.
struct Activity {
  pid_t thread = 0;
  std::atomic<uint64_t> steps = 0;  // odd during a call
  std::atomic<uint64_t> polls = 0;  // calls that were told "not ready"
  std::atomic<const char*> api = "";
  std::atomic<const facts::Stack*> poll_stack = nullptr;
  std::atomic<uint64_t> ptx_bytes = 0;
  std::atomic<bool> compiles_ours = false, has_ended = false;
  Activity* next_new = nullptr;
};

[[gnu::tls_model("initial-exec")]] thread_local Activity* own_activity;
constinit std::atomic<Activity*> new_activities = nullptr;
constinit std::atomic<uint64_t> launches_at_last_wait = 0;

void count(std::atomic<uint64_t>& counter) {
  counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

Activity& activity() {
  if (own_activity) return *own_activity;
  static const pthread_key_t at_thread_end = [] {
    pthread_key_t key = 0;
    pthread_key_create(&key, [](void*) { std::exchange(own_activity, nullptr)->has_ended = true; });
    return key;
  }();
  own_activity = new Activity{static_cast<pid_t>(syscall(SYS_gettid))};
  pthread_setspecific(at_thread_end, own_activity);
  while (!new_activities.compare_exchange_weak(own_activity->next_new, own_activity)) continue;
  return *own_activity;
}

void send_stall(const facts::Fact& fact) {
  facts::send(fact);
  facts::counters().stalls++;
}

double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

// The first launch of each kernel since the program last waited for the GPU, in their order.
std::vector<facts::Launch> unfinished_launches() {
  std::vector<LaunchRef> launches = recent_launches();
  launches.resize(
      std::min<uint64_t>(launches.size(), std::max<uint64_t>(facts::counters().launches - launches_at_last_wait, 1)));
  std::ranges::reverse(launches);
  std::vector<facts::Launch> suspects;
  for (const LaunchRef& launch : launches) {
    if (suspects.size() < kMostSuspects &&
        std::ranges::count(suspects, launch->kernel->name, &facts::Launch::kernel) == 0) {
      suspects.push_back(launch->as_fact());
    }
  }
  return suspects;
}

// A stall is a fact once it has lasted a while, and is sent anew as it grows.
struct Stall {
  uint64_t id = 0;
  Clock::duration length = {}, sent_length = {};

  bool is_due(Clock::duration noticeable) {
    if (length < noticeable || (id != 0 && length - sent_length < std::max<Clock::duration>(500ms, length / 20)))
      return false;
    if (id == 0) id = facts::new_id();
    sent_length = length;
    return true;
  }
};

class Watch {
 public:
  explicit Watch(Activity* activity) : activity_(activity) {}

  bool has_ended() const { return activity_->has_ended; }

  void look(Clock::time_point now) {
    const uint64_t steps = activity_->steps, polls = activity_->polls;
    const uint64_t new_steps = steps - std::exchange(steps_, steps), new_polls = polls - std::exchange(polls_, polls);
    const bool in_call = steps % 2 == 1;
    quiet_ticks_ = new_steps == 0 ? quiet_ticks_ + 1 : 0;
    if (new_steps != 0) stack_.clear();
    if (is_worth_sampling(in_call)) {
      if (auto sample = sample_thread(activity_->thread, in_call)) take(std::move(*sample), now);
    }
    if (compiling_ && now - last_compiling_ > kLongestPauseInCompilation) end_compilation();

    // A call may straddle a tick, so the counts can be off by one call.
    const bool polling = new_polls > 0 && new_steps <= 2 * new_polls + 2;
    if (!compiling_ && (polling || (in_call && new_steps == 0))) {
      continue_wait(now, polling);
    } else {
      end_wait(now);
    }
  }

  void finish() {
    end_compilation();
    end_wait({});
  }

 private:
  // A compilation that we cannot see begin follows closely on a call that we can.
  bool is_worth_sampling(bool in_call) const {
    if (compiling_) return true;
    if (!in_call) return quiet_ticks_ > 0 && quiet_ticks_ <= kLooksAfterCall;
    return std::has_single_bit(quiet_ticks_) || (quiet_ticks_ > 0 && quiet_ticks_ % kMostTicksBetweenLooks == 0);
  }

  void take(Sample sample, Clock::time_point now) {
    if (!sample.in_compiler) {
      stack_ = std::move(sample.stack);
      return;
    }
    const bool ours = activity_->compiles_ours;
    if (compiling_ && compiling_->is_ours != ours) end_compilation();
    compilation_.length += compiling_ ? now - last_compiling_ : kTick * std::min(quiet_ticks_, 2U);
    last_compiling_ = now;
    if (!compiling_)
      compiling_ = {.call = {.stack = std::move(sample.stack)}, .is_ours = ours, .ptx_bytes = activity_->ptx_bytes};
    if (compilation_.is_due(kNoticeableCompilation)) send_compilation();
  }

  void send_compilation() {
    compiling_->seconds = seconds(compilation_.length);
    compiling_->machine = first_machine();
    if (compiling_->binaries.empty() && !compiling_->is_ours) compiling_->binaries = loaded_binaries();
    send_stall({compilation_.id, *compiling_});
  }

  void end_compilation() {
    if (compilation_.id != 0) {
      compiling_->has_ended = true;
      send_compilation();
    }
    compiling_.reset();
    compilation_ = {};
  }

  void continue_wait(Clock::time_point now, bool polling) {
    wait_.length = now - last_progress_;
    if (!wait_.is_due(kNoticeableWait)) return;
    const facts::Stack* poll_stack = polling ? activity_->poll_stack.load() : nullptr;
    send_stall({wait_.id, facts::Wait{{activity_->api.load(), poll_stack ? *poll_stack : stack_},
                                      seconds(wait_.length),
                                      unfinished_launches()}});
  }

  void end_wait(Clock::time_point now) {
    if (wait_.id != 0) send_stall({wait_.id, facts::Withdrawn()});
    wait_ = {};
    last_progress_ = now;
    activity_->poll_stack = nullptr;
  }

  std::unique_ptr<Activity> activity_;
  uint64_t steps_ = 0, polls_ = 0;
  uint32_t quiet_ticks_ = 0;  // since a call began or ended
  facts::Stack stack_;        // of the call in progress
  std::optional<facts::Compilation> compiling_;
  Stall compilation_, wait_;
  Clock::time_point last_compiling_, last_progress_ = Clock::now();
};

}  // namespace

void note_call_begins(const char* api) {
  Activity& own = activity();
  own.api.store(api, std::memory_order_relaxed);
  count(own.steps);
}

void note_call_ends() { count(activity().steps); }

void note_wait(int status) {
  if (status == CUDA_SUCCESS) launches_at_last_wait.store(facts::counters().launches, std::memory_order_relaxed);
  if (status != CUDA_ERROR_NOT_READY) return;
  Activity& own = activity();
  count(own.polls);
  if (!own.poll_stack) own.poll_stack = this_call().stack;
}

Compiling::Compiling(uint64_t ptx_bytes, bool is_ours) {
  activity().ptx_bytes = ptx_bytes;
  activity().compiles_ours = is_ours;
}

Compiling::~Compiling() {
  activity().ptx_bytes = 0;
  activity().compiles_ours = false;
}

uint64_t size_if_ptx(const void* image) {
  const std::string_view bytes = image::readable_from(image);
  return image::is_binary(bytes) || image::is_wrapper(image) ? 0 : image::string_at(bytes).size();
}

void watch_for_stalls() {
  static constinit std::atomic<bool> started = false;
  if (started.exchange(true)) return;
  activity().thread = static_cast<pid_t>(syscall(SYS_gettid));  // it may have been noted before a fork
  run_in_background([] {
    for (std::list<Watch> watches;; std::this_thread::sleep_for(kTick)) {
      for (Activity* added = new_activities.exchange(nullptr); added; added = added->next_new)
        watches.emplace_back(added);
      std::erase_if(watches, [](Watch& watch) {
        const bool has_ended = watch.has_ended();
        has_ended ? watch.finish() : watch.look(Clock::now());
        return has_ended;
      });
    }
  });
}

}  // namespace cuwhy::checker
