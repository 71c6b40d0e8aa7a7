// The host's own accesses that fault: to device memory, or to pinned memory that a copy is still working on.
#pragma once

#include "checker/call.h"

namespace cuwhy::checker {

// Puts our handler of SIGSEGV in front of the one that is there. What is not ours goes on to that.
void watch_host_faults();

// Whether the program has left our handler in place.
bool sees_host_faults();

}  // namespace cuwhy::checker
