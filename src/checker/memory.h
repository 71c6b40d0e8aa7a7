// Allocating and freeing, as the program sees them.
#pragma once

#include "checker/allocations.h"

namespace cuwhy::checker {

// Makes the allocation with `padding` more bytes, and fills in the address and whatever else the driver decides.
using Allocate = std::function<CUresult(Allocation& allocation, uint64_t padding)>;

// `wanted` has the kind of memory and its size; `output` is where the program gets the address.
CUresult allocate(Allocation wanted, const void* output, const Allocate& make);

// Notes memory that something else owns: an imported buffer, a graph's allocation, a module's variable.
void adopt(facts::Memory memory, uint64_t address, uint64_t size, std::string name = {});
void adopt_as_driver_knows_it(uint64_t address);

// The range that the driver has at an address which is not in the map.
AllocationRef ask_driver_about(uint64_t address);

// Any call that takes device memory: if there is too little, the quarantine gives way.
CUresult with_room(const std::function<CUresult()>& call);

enum class Freeing { device, host, unregister };
CUresult free_memory(Freeing how, uint64_t address, const std::function<CUresult()>& call);
CUresult free_in_stream(uint64_t address, CUstream stream, const std::function<CUresult()>& call);
CUresult free_array(const void* handle, const std::function<CUresult()>& call);

// For a free that the runtime answered without the driver.
void note_refused_free(uint64_t address, int status);

// "the heap", "a thread's stack"; empty if the process has nothing at this address.
std::string host_region_at(uint64_t address);

}  // namespace cuwhy::checker
