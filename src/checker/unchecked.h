// Kernels that run as they are. Only their arguments can be looked at.
#pragma once

#include "checker/launch_log.h"

namespace cuwhy::checker {

// Learns the kernel's parameters, and says once why it is unchecked.
void prepare_unchecked(Kernel& kernel, const std::string& reason);
void note_partly_checked(const Kernel& kernel, const std::string& reason);
void note_gaps(Kernel& kernel, const gpu::Lowered& twin);

// An argument that is declared a pointer must not point to freed memory, which the quarantine keeps from faulting.
void check_typed_arguments(const LaunchRecord& launch);

// A kernel has killed the context. Now any argument that looks wrong may be blamed. Gives whether a finding was made.
bool explain_dead_context(int status);

}  // namespace cuwhy::checker
