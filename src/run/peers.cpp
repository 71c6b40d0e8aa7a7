#include "run/peers.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "facts/rank.h"

namespace cuwhy::run {

// They have one parent, and each holds a lock on that one's folder in /proc until it has reported.
Peers::Peers() {
  if (!facts::own_rank().value_or(facts::Rank()).has_peers) return;
  lock_ = open(("/proc/" + std::to_string(getppid())).c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock_, LOCK_SH | LOCK_NB);
}

Peers::~Peers() {
  if (lock_ >= 0) close(lock_);
}

void Peers::wait() const {
  if (lock_ < 0) return;
  constexpr timespec moment = {0, 20'000'000};
  constexpr int most_moments = 1500;
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&endings, signal);
  flock(lock_, LOCK_UN);
  for (int moments = 0; moments < most_moments && flock(lock_, LOCK_EX | LOCK_NB) != 0; moments++)
    if (sigtimedwait(&endings, nullptr, &moment) > 0) return;
}

}  // namespace cuwhy::run
