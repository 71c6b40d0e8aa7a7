#include "checker/guards.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "checker/host_faults.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

struct Guards {
  std::mutex mutex;
  std::map<uint64_t, Guard> by_start;
};
constinit std::atomic<uint64_t> made = 0, lifted = 0;

template <class Chosen>
void lift_if(Chosen chosen) {
  if (made == lifted) return;
  Guards& guards = forever<Guards>();
  const std::lock_guard lock(guards.mutex);
  std::erase_if(guards.by_start, [&](const auto& entry) {
    const auto& [start, guard] = entry;
    if (!chosen(start, guard)) return false;
    mprotect(reinterpret_cast<void*>(start), guard.end - start, PROT_READ | PROT_WRITE);
    lifted++;
    return true;
  });
}

void guard(const Region& region, Guard wanted) {
  const AllocationRef owner = region.is_memory() && !region.has_gaps() ? allocations().find(region.address) : nullptr;
  if (!owner || owner->memory != facts::Memory::pinned || !owner->is_users || !owner->is_live()) return;
  const uint64_t page = getpagesize(), start = (region.address + page - 1) / page * page;
  const uint64_t last = region.address + region.span();
  wanted.end = (last == owner->end() ? last + owner->padding : last) / page * page;
  // Such a GPU would be kept out too.
  if (start >= wanted.end || device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) != 0 ||
      !sees_host_faults())
    return;
  lift_guards_over(region);
  Guards& guards = forever<Guards>();
  const std::lock_guard lock(guards.mutex);
  guards.by_start[start] = wanted;
  made++;
  mprotect(reinterpret_cast<void*>(start), wanted.end - start, wanted.is_written ? PROT_NONE : PROT_READ);
}

}  // namespace

void guard_host_side(const Operation& copy, uint64_t serial) {
  // A batch may be told to read its sources during the call.
  if (copy.transfer.kind != Transfer::Kind::copy || copy.transfer.host_waits() || std::strstr(copy.call.api, "Batch"))
    return;
  guard(copy.transfer.to, {0, serial, copy.call, true});
  guard(copy.transfer.from, {0, serial, copy.call, false});
}

void lift_guards(const std::function<bool(uint64_t)>& has_ended) {
  lift_if([&](uint64_t, const Guard& guard) { return has_ended(guard.serial); });
}

void lift_guards_over(const Region& region) {
  if (!region.is_memory()) return;
  lift_if([&](uint64_t start, const Guard& guard) {
    return region.address < guard.end && (start <= region.address || start - region.address < region.span());
  });
}

std::optional<Guard> take_guard_at(uint64_t address) {
  std::optional<Guard> taken;
  lift_if([&](uint64_t start, const Guard& guard) {
    const bool holds = start <= address && address < guard.end;
    if (holds) taken = guard;
    return holds;
  });
  return taken;
}

bool have_guards_changed() {
  [[gnu::tls_model("initial-exec")]] static thread_local uint64_t seen;
  return std::exchange(seen, lifted) != lifted;
}

}  // namespace cuwhy::checker
