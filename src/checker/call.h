// The program's call that this thread is serving.
#pragma once

#include <string>

#include "facts/facts.h"

namespace cuwhy::checker {

struct Call {
  const char* api = "";
  const facts::Stack* stack = nullptr;

  const std::string* kernel = nullptr;  // the one that it launches, if any
  const facts::Passed* passed = nullptr;

  facts::Call as_fact() const;
  bool is_vendors() const;
  bool is_through_binding() const;

  // "cudaErrorInvalidValue (invalid argument)", in the words of this call's API.
  std::string describe(int status) const;
};

// Marks an entry point of the runtime or the driver as in progress. The outermost one is what the program called.
class CallScope {
 public:
  CallScope(const char* api, const void* return_address);
  CallScope(const CallScope&) = delete;
  ~CallScope();

  bool is_outermost() const { return outermost_; }

 private:
  bool outermost_;
};

Call this_call();
const char* api_in_progress();  // without the cost of a stack

// `kernel` must never be freed.
void note_call_launches(const std::string& kernel);

// What Python says of the launches that this thread makes from now on. It must never be freed.
void set_next_arguments(const facts::Passed* passed);

// Whether the runtime made the driver call in progress.
bool is_inside_runtime();

// A failure passes through the driver's hook and then the runtime's. The first to deal with it says so.
void mark_failure_handled();
bool is_failure_handled();

// Which of the checks that --check names are on.
struct Checks {
  bool memory = true, calls = true, sync = true, init = true, races = true, streams = true;

  // The other checks of kernels build on the one of memory, which therefore comes with each.
  bool instruments() const { return memory || sync || init || races; }
};
const Checks& checks();

// Sends a finding unless its check is off. Repeats at one place are only counted. Gives the fact's id.
uint64_t report(facts::CallFault fault);

}  // namespace cuwhy::checker
