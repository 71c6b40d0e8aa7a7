// The blocks that the program's CUDA code takes from the host's heap. These run inside malloc and free.
#pragma once

#include "facts/facts.h"

namespace cuwhy::checker {

// Only blocks that such code asks for are noted, and none until some of it is CUDA code of the user's.
void watch_heap_calls_from(uintptr_t begin, uintptr_t end, bool is_cuda_code) noexcept;

void note_host_block(void* block, size_t size, const void* caller) noexcept;
void forget_host_block(void* block) noexcept;

// A noted block is held back for a while, so that a pointer to it can mean nothing else.
void free_host_block(void* block, const void* caller, void (*release)(void*)) noexcept;

// The block that holds this byte, freed or not. Its stacks are copied only if `with_calls`.
std::optional<facts::Array> host_block_at(uint64_t address, bool with_calls);

}  // namespace cuwhy::checker
