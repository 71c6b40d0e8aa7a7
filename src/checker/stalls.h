// Threads that seem to hang: in the driver's PTX compiler, or in a call that waits for the GPU. A thread of ours looks
// at them ten times a second and sends facts while they are still stuck.
#pragma once

#include <cstdint>

namespace cuwhy::checker {

// Around the program's outermost CUDA call.
void note_call_begins(const char* api);
void note_call_ends();

// After a call that waits for the GPU, or asks whether it has finished.
void note_wait(int status);

// Says what the driver is being given to compile, while it lasts.
class Compiling {
 public:
  Compiling(uint64_t ptx_bytes, bool is_ours);
  Compiling(const Compiling&) = delete;
  ~Compiling();
};

// The size of an image in memory if it is PTX text, or else 0.
uint64_t size_if_ptx(const void* image);

// Once CUDA has started.
void watch_for_stalls();

}  // namespace cuwhy::checker
