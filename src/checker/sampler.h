// Finds out what another thread of the program is doing, by a signal. CUDA 11's runtime loads its modules through a
// private table, so only its stack shows that a thread is inside the driver's PTX compiler.
#pragma once

#include <sys/types.h>

#include <optional>

#include "facts/facts.h"

namespace cuwhy::checker {

struct Sample {
  bool in_compiler = false;
  facts::Stack stack;  // empty for a thread that is neither in the compiler nor in a CUDA call
};

// Nothing if the thread was not asked or did not answer. Outside a CUDA call it is asked only while it runs, and once
// the compiler has been loaded, since a signal would cut a sleep short. One thread at a time may call this.
std::optional<Sample> sample_thread(pid_t thread, bool in_cuda_call);

// The files whose code this process has mapped.
std::vector<std::string> loaded_binaries();

// Where the thread was, from the context that a signal handler is given.
uintptr_t interrupted_address(const void* context);

}  // namespace cuwhy::checker
