#pragma once

#include "facts/facts.h"

namespace cuwhy::facts {

// The calling thread's stack. Each distinct one is stored once and never freed, so the pointer names it. If
// `return_address` is on the stack, the frames inside that call are left out.
const Stack* capture_stack(const void* return_address = nullptr);

Stack place_in_binaries(const std::vector<uintptr_t>& return_addresses);

}  // namespace cuwhy::facts
