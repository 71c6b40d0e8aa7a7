#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "run/process.h"

namespace cuwhy::run {

// Decides when a program has to be stopped by force.
class Watchdog {
 public:
  explicit Watchdog(const Supervision& supervision) : supervision_(supervision) {}

  // 0 for none.
  void note_signal(int signal);

  // At the time limit, or if it is still stuck in CUDA a while after Ctrl-C, as Python is: it only notes the signal.
  bool must_stop();

  bool timed_out() const { return timed_out_; }
  bool interrupted() const { return interruption_.has_value(); }

 private:
  using Clock = std::chrono::steady_clock;
  const Supervision& supervision_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> interruption_;
  bool stuck_since_interruption_ = false, timed_out_ = false;
};

void kill_with_descendants(pid_t process);

}  // namespace cuwhy::run
