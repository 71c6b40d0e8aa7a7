#include "checker/leaks.h"

#include <set>

#include "checker/allocations.h"
#include "checker/quarantine.h"
#include "facts/channel.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

struct Leaks {
  std::mutex mutex;
  std::set<CUcontext> cleaned_by_hand;
  std::map<const facts::Stack*, facts::Leak> by_place;

  void note(const Allocation& allocation) {
    if (!allocation.is_live() || !allocation.is_users || allocation.blamed ||
        allocation.memory == facts::Memory::registered)
      return;
    facts::Leak& leak = by_place[allocation.allocated.stack];
    if (leak.count++ == 0) leak.first = allocation.as_fact();
    leak.bytes += allocation.size;
  }
};

// These belong to a pool or to the process, and outlive the context in which they were made.
bool outlives_context(const Allocation& allocation) {
  return allocation.memory == facts::Memory::virtual_mapping ||
         (allocation.memory == facts::Memory::stream_ordered && allocation.is_live());
}

}  // namespace

void note_clean_up(CUcontext context) {
  Leaks& leaks = forever<Leaks>();
  const std::lock_guard lock(leaks.mutex);
  leaks.cleaned_by_hand.insert(context);
}

void forget_memory_of(CUcontext context) {
  forget_quarantine(context);
  Leaks& leaks = forever<Leaks>();
  const std::lock_guard lock(leaks.mutex);
  const bool rest_is_overlooked = leaks.cleaned_by_hand.erase(context) != 0;
  for (AllocationMap* map : {&allocations(), &arrays()}) {
    for (const AllocationRef& allocation : map->all()) {
      if (allocation->context != context || outlives_context(*allocation)) continue;
      if (rest_is_overlooked) leaks.note(*allocation);
      map->free(*allocation, Allocation::State::released, this_call());
    }
  }
}

void report_leaks() {
  if (!checks().memory) return;
  Leaks& leaks = forever<Leaks>();
  const std::lock_guard lock(leaks.mutex);
  for (const AllocationMap* map : {&allocations(), &arrays()})
    for (const AllocationRef& allocation : map->all()) leaks.note(*allocation);
  for (const auto& [place, leak] : leaks.by_place) facts::send({facts::new_id(), leak});
}

}  // namespace cuwhy::checker
