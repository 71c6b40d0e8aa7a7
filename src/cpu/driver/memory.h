// Everything that the program has allocated, by address.
#pragma once

#include "cpu/driver/driver.h"

namespace cuwhy::cpu {

struct Pool;
struct PhysicalMemory;

struct Allocation {
  enum class Kind { device, managed, pinned, registered, variable, array, pooled, of_graph, mapped, imported };

  Kind kind = Kind::device;
  uint64_t address = 0, size = 0;
  Context* context = nullptr;  // null for what outlives contexts
  CUdevice device = 0;
  unsigned flags = 0;
  uint64_t id = 0;
  std::shared_ptr<Pool> pool;
  std::shared_ptr<PhysicalMemory> physical;
  bool live = true;  // a graph's allocation keeps its address while it is freed

  // Of managed memory: what it was last told. It changes nothing here.
  bool read_mostly = false;
  int preferred_location = CU_DEVICE_INVALID, prefetched_to = CU_DEVICE_INVALID;

  bool is_on_host() const { return kind == Kind::pinned || kind == Kind::registered; }
};

using Allocations = std::map<uint64_t, Allocation>;

// Takes addresses for `wanted`, counts it against the device's memory and records it.
Allocation& allocate(Allocation wanted, AddressSpace::Area area, uint64_t alignment = 512);
// Records one that already has its address.
Allocation& record(Allocation allocation);
// Forgets it. Its addresses stay taken.
void forget(const Allocation& allocation);
// Forgets it and frees its addresses, if it is still there.
void release(uint64_t address);

// The one that holds `address`, or null.
Allocation* find_allocation(uint64_t address);
// The one that starts there; the call fails if there is none of these kinds.
Allocation& allocation_at(uint64_t address, std::initializer_list<Allocation::Kind> kinds);

// Where the host finds the range. The call fails unless all of it is allocated.
char* device_bytes(uint64_t address, uint64_t size);

// Counts bytes against a device's memory, or fails.
void charge(CUdevice ordinal, uint64_t size);

// Between processes.
CUipcMemHandle export_allocation(Allocation& allocation);
uint64_t import_allocation(const CUipcMemHandle& handle);

// Frees what a pool or a graph gave out, as cuMemFree may.
void free_ordered(Allocation& allocation);

}  // namespace cuwhy::cpu
