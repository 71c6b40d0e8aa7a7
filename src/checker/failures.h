// When a failed call is the program's fault. Many are not: programs probe, retry and report. It is an `api-error` once
// the program uses the output of a call that failed, or carries on after failed work without doing it again.
#pragma once

#include "checker/call.h"

namespace cuwhy::checker {

// After a call that should have written an address or handle to `output`. `bytes` is the size asked for, if any.
void note_output(int status, const void* output, uint64_t bytes = 0, bool host_will_use_it = false);

// If `value` is, or points into, what a failed call left in its output: reports that call, and gives true.
bool blame_failed_call(uint64_t value, Call user = this_call());

// What failed calls left in place of texture and surface objects. A kernel that uses one need not fault.
std::vector<uint64_t> failed_texture_objects();

// A launch, copy or set, by what tells a second attempt at it from other work.
struct Work {
  enum class Kind { launch, copy, set };
  Kind kind = Kind::launch;
  uint64_t target = 0, source = 0;
  std::string what;      // only needed after a failure: "the launch of `scale`"; empty for the call's name
  uint64_t finding = 0;  // if its failure has been reported already; a second attempt withdraws that
};
void note_work(int status, const Work& work);

// Whether this status means that a kernel has killed the context. Failures after that are echoes.
bool is_fatal(int status);

// After any call.
void note_status(int status);

bool has_context_died();
void note_new_context();

// The program has asked for the last error, or for an error's name.
void note_status_read();
// It frees or waits: it goes on, or else cleans up.
void note_other_call();

// Failed work that nothing followed is reported now, unless the program noticed it or gave up at once.
void note_exit(int status);

}  // namespace cuwhy::checker
