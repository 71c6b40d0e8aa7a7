#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "support/text.h"

namespace cuwhy::cli {

Progress::Progress(std::string doing, size_t steps) {
  if (!isatty(STDERR_FILENO)) return;
  painter_ = std::jthread([this, doing = std::move(doing), steps](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    std::string line;
    for (int seconds = 1; !alarm.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); });
         seconds++) {
      line = fmt::format("cuwhy: {}{}, {} s", doing,
                         steps > 1 ? fmt::format(": {} of {}", grouped(done_), grouped(steps)) : "", seconds);
      dprintf(STDERR_FILENO, "\r%s", line.c_str());
    }
    if (!line.empty()) dprintf(STDERR_FILENO, "\r%*s\r", static_cast<int>(line.size()), "");
  });
}

}  // namespace cuwhy::cli
