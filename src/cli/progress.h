#pragma once

#include <atomic>
#include <string>
#include <thread>

namespace cuwhy::cli {

// While it lives, and once a second has passed, a line on the terminal says what is going on. It leaves no trace.
class Progress {
 public:
  explicit Progress(std::string doing, size_t steps = 0);
  void step() { done_++; }

 private:
  std::atomic<size_t> done_ = 0;
  std::jthread painter_;
};

}  // namespace cuwhy::cli
