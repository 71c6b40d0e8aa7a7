// Freed blocks are held back for a while, so that a stale pointer does not find a new array at its address.
#pragma once

#include "checker/allocations.h"

namespace cuwhy::checker {

// Whether a block of this size may be held at all.
bool fits_quarantine(uint64_t bytes);

// `freed_at`, if given, is the point of a stream at which the program freed the block. The quarantine then owns it.
void quarantine(const AllocationRef& allocation, CUevent freed_at);

// Gives the blocks back to the driver. Gives whether there were any.
bool empty_quarantine();
void release_from_quarantine(uint64_t address);

// For a context that is gone.
void forget_quarantine(CUcontext context);

}  // namespace cuwhy::checker
