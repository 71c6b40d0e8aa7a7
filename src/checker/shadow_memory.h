// Device memory for shadows. All of it together stays within twice what the program holds.
#pragma once

#include "checker/context.h"

namespace cuwhy::checker {

// Kernels may still use it when the last reference goes, so it is only set aside then, and freed after a wait.
struct ShadowBuffer {
  uint64_t context_id = 0, address = 0, size = 0;
};
using ShadowRef = std::shared_ptr<const ShadowBuffer>;

// How many more bytes may be taken, up to `wanted`.
uint64_t shadow_room(uint64_t wanted);

// Null if it does not fit. Its bytes are undefined.
ShadowRef allocate_shadow(const Context& context, uint64_t bytes);

bool holds_shadows();

// Gives whether there were any.
bool free_unused_shadows();

}  // namespace cuwhy::checker
