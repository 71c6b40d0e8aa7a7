// Which bytes of the program's device arrays have been written.
//
// The host notes what copies and sets write. An array gets a shadow on the device only when a kernel touches it while
// it is not known to be written, and loses it once it is. A byte never becomes unwritten again, so marks may run ahead
// of their streams.
#pragma once

#include "checker/allocations.h"
#include "checker/shadow_memory.h"
#include "checker/transfers.h"

namespace cuwhy::checker {

void note_unwritten(const Allocation& allocation);
void note_written(const Transfer& transfer);

// Stops following an allocation: it is gone, or something that cuwhy cannot see may write it.
void assume_written(const Allocation* allocation);
void assume_all_written();

// The id of the allocation if the range may hold unwritten bytes, else 0. It does not ask the device.
uint64_t unwritten_id(gpu::Bounds range);
// The allocations that may hold some, unless they are more than `most`.
std::optional<std::vector<gpu::Bounds>> unwritten_arrays(size_t most);

struct WrittenShadow {
  ShadowRef buffer;      // null if the range turns out to be written, or there is no room
  uint64_t address = 0;  // of the range's first byte
  bool lacked_room = false;
};
// For a kernel that is about to be launched.
WrittenShadow written_shadow(Context& context, gpu::Bounds range, bool kernel_writes);

}  // namespace cuwhy::checker
