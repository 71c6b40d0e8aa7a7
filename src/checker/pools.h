// The blocks that a pool announces, as a call of the program's.
#pragma once

#include <cstdint>

namespace cuwhy::checker {

// Gives the block's id, or 0 if it does not lie in memory of CUDA's.
uint64_t announce_block(uint64_t address, uint64_t size, const void* return_address);

// With an `id` of 0, whichever block starts there.
void retire_block(uint64_t address, uint64_t id, const void* return_address);

}  // namespace cuwhy::checker
