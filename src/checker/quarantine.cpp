#include "checker/quarantine.h"

#include <algorithm>

#include "support/forever.h"

namespace cuwhy::checker {
namespace {

constexpr size_t most_blocks = 16384;
constexpr uint64_t most_bytes_on_any_device = uint64_t{1} << 30;

struct Block {
  AllocationRef allocation;
  CUevent freed_at;
};

struct Quarantine {
  std::mutex mutex;
  std::deque<Block> blocks;  // oldest first
  uint64_t bytes = 0;
};

uint64_t most_bytes() {
  static const uint64_t limit = [] {
    size_t total = 0;
    DRIVER(cuDeviceTotalMem_v2)(&total, 0);
    return std::min<uint64_t>(total / 32, most_bytes_on_any_device);
  }();
  return limit;
}

void release(const Block& block) {
  const Allocation& allocation = *block.allocation;
  const OwnWork work(allocation.context);
  // First in the map: once the driver has it, another thread may be given the address.
  allocations().free(allocation, Allocation::State::released, {});
  if (block.freed_at) {
    DRIVER(cuEventSynchronize)(block.freed_at);
    DRIVER(cuEventDestroy_v2)(block.freed_at);
  }
  if (allocation.memory == facts::Memory::pinned) {
    DRIVER(cuMemFreeHost)(reinterpret_cast<void*>(allocation.address));
  } else {
    DRIVER(cuMemFree_v2)(allocation.address);
  }
}

template <class Chosen>
std::vector<Block> take_if(Chosen chosen) {
  Quarantine& held = forever<Quarantine>();
  const std::lock_guard lock(held.mutex);
  std::vector<Block> taken;
  std::erase_if(held.blocks, [&](const Block& block) {
    if (!chosen(*block.allocation)) return false;
    held.bytes -= block.allocation->size;
    taken.push_back(block);
    return true;
  });
  return taken;
}

}  // namespace

bool fits_quarantine(uint64_t bytes) { return bytes <= most_bytes(); }

void quarantine(const AllocationRef& allocation, CUevent freed_at) {
  Quarantine& held = forever<Quarantine>();
  std::unique_lock lock(held.mutex);
  held.blocks.push_back({allocation, freed_at});
  held.bytes += allocation->size;
  while (held.blocks.size() > most_blocks || held.bytes > most_bytes()) {
    const Block oldest = std::move(held.blocks.front());
    held.blocks.pop_front();
    held.bytes -= oldest.allocation->size;
    lock.unlock();
    release(oldest);
    lock.lock();
  }
}

bool empty_quarantine() {
  const std::vector<Block> blocks = take_if([](const Allocation&) { return true; });
  std::ranges::for_each(blocks, release);
  return !blocks.empty();
}

void release_from_quarantine(uint64_t address) {
  const AllocationRef found = allocations().find(address);
  if (found && found->state == Allocation::State::quarantined)
    std::ranges::for_each(take_if([&](const Allocation& held) { return held.id == found->id; }), release);
}

void forget_quarantine(CUcontext context) {
  take_if([&](const Allocation& held) { return held.context == context; });
}

}  // namespace cuwhy::checker
