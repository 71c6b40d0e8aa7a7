// The ends of things: modules, contexts and the process. What kernels have recorded must be read before each.
#pragma once

#include "checker/driver.h"

namespace cuwhy::checker {

void run_in_background(std::function<void()> job);

// Kernels that the program did not wait for get some time to end.
void collect_once_idle();

// As early as possible, so that our exit handler runs after all of the program's.
void watch_exit();

// After cuInit. A GPU that is there but cannot be used is an obstacle.
void note_start(CUresult status);

// The child of a fork inherits our state and our locks, but not the device. Its calls go straight to the driver.
bool is_forked_copy();

// Once there is something on a device to read. A thread then collects faults while the program waits or computes.
void start_watching();

CUresult unload(const void* module_or_library, const std::function<CUresult()>& call);
CUresult destroy_context(CUcontext context, const std::function<CUresult()>& call);

void note_primary_context_retained(CUdevice device, CUcontext context);
CUresult release_primary_context(CUdevice device, const std::function<CUresult()>& call);
CUresult reset_primary_context(CUdevice device, const std::function<CUresult()>& call);

}  // namespace cuwhy::checker
