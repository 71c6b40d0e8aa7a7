// The failures underneath a library's "execution failed". Libraries also provoke and handle such failures, so these are
// only facts; the launcher decides which of them are findings.
#pragma once

#include "facts/facts.h"

namespace cuwhy::checker {

// A runtime of CUDA 12 or later has introduced itself on this thread.
void note_modern_runtime();

// After cuInit has succeeded.
void note_runtime_started();

// As it was then. Asking the driver later could wait for a compilation.
facts::Machine first_machine();

// After any call that failed.
void note_failure_underneath(int status);

// After a failed allocation of device memory; `bytes` is 0 if it is not known.
void note_memory_exhausted(uint64_t bytes);

// A launch has succeeded, so whoever made it has got over any lack of memory.
void note_recovery();

}  // namespace cuwhy::checker
