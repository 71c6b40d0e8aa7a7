#pragma once

#include <functional>
#include <vector>

#include "run/program.h"

namespace cuwhy::run {

struct Ending {
  int status = 0;  // as a shell gives it: 128 plus the number of a signal
  int signal = 0;
  bool interrupted = false, timed_out = false;

  bool is_crash() const;
};

// "SIGSEGV"
std::string signal_name(int signal);

struct Supervision {
  std::function<bool()> others_remain;
  std::function<bool()> is_stalled;  // called ten times a second
  double timeout_seconds = 0;        // 0 for none
};

// Runs the program to its end, and then waits while `others_remain`. Signals that would end us go to the program, so
// that we live to report.
Outcome<Ending> run_to_end(const std::string& path, const std::vector<std::string>& arguments,
                           const std::vector<std::string>& environment, const Supervision& supervision);

}  // namespace cuwhy::run
