#include "run/watchdog.h"

#include <csignal>
#include <cstdlib>
#include <map>

#include "image/root.h"

namespace cuwhy::run {

void Watchdog::note_signal(int signal) {
  if (signal != SIGINT && signal != SIGTERM && signal != SIGQUIT) return;
  if (!stuck_since_interruption_) interruption_ = Clock::now();
  stuck_since_interruption_ = true;
}

bool Watchdog::must_stop() {
  constexpr std::chrono::seconds grace(3);
  const Clock::time_point now = Clock::now();
  stuck_since_interruption_ &= supervision_.is_stalled();
  timed_out_ |= supervision_.timeout_seconds > 0 &&
                std::chrono::duration<double>(now - start_).count() >= supervision_.timeout_seconds;
  return timed_out_ || (stuck_since_interruption_ && now - *interruption_ >= grace);
}

void kill_with_descendants(pid_t process) {
  const image::Root files;
  std::multimap<pid_t, pid_t> children;
  for (const std::string& folder : files.list("/proc")) {
    const std::string status = files.read(folder + "/stat");  // "PID (NAME) S PARENT ..."
    const size_t name_end = status.rfind(") ");
    if (name_end == std::string::npos || name_end + 4 >= status.size()) continue;
    children.emplace(std::strtol(&status[name_end + 4], nullptr, 10), std::strtol(status.c_str(), nullptr, 10));
  }
  for (std::vector<pid_t> doomed = {process}; !doomed.empty();) {
    const pid_t next = doomed.back();
    doomed.pop_back();
    kill(next, SIGKILL);
    while (const auto child = children.extract(next)) doomed.push_back(child.mapped());
  }
}

}  // namespace cuwhy::run
