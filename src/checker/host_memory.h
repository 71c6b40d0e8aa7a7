// Which of the program's buffers an address of the host's belongs to.
#pragma once

#include "facts/facts.h"
#include "image/elf.h"

namespace cuwhy::checker {

// For each executable and library, before it runs. The executable's path is empty.
void note_host_binary(const std::string& path, const image::Elf& file, uintptr_t bias);

// The runtime knows a __device__ or __constant__ variable by the address of a host variable of the same name.
void note_stand_in(uint64_t address, uint64_t size, const char* name);

// A block of the heap, a static variable or a stand-in.
std::optional<facts::Array> host_buffer_at(uint64_t address, bool with_calls = true);

// Whether the process has something at each of these addresses.
bool is_mapped(uint64_t address, uint64_t size);

}  // namespace cuwhy::checker
