// What the functions that the system provides to kernels have in common.
#pragma once

#include "cpu/instructions/access.h"
#include "cpu/instructions/instructions.h"

namespace cuwhy::cpu {

// One thread's side of a call.
struct Caller {
  Warp& warp;
  u32 lane;
  const CallSite& site;

  template <class T>
  T read(u64 address) const {
    return locate(warp, lane, Space::generic, address, sizeof(T), readable).get<T>();
  }
  std::string text_at(u64 address) const {
    std::string text;
    while (const char next = read<char>(address++)) text += next;
    return text;
  }
  Place slot(LocalSlot where) const {
    return locate(warp, lane, Space::local, warp.frame->local_base + where.offset, 4, read_write);
  }
  u64 argument(size_t index) const {
    const Place place = slot(site.arguments[index]);
    return site.arguments[index].size >= 8 ? place.get<u64>() : place.get<u32>();
  }
};

template <u64 (*function)(const Caller&)>
const Op* call_per_lane(const Op* op, Warp& warp) {
  const auto& site = *static_cast<const CallSite*>(op->data);
  for_each_lane(warp.mask, [&](u32 lane) {
    const Caller caller{warp, lane, site};
    const u64 result = function(caller);
    if (!site.results.empty()) caller.slot(site.results[0]).write(0, &result, site.results[0].size >= 8 ? 8 : 4);
  });
  return op + 1;
}

struct SystemCall {
  std::string_view name;
  size_t arguments;
  Handler handler;
};

// Null if it is not one of the device runtime's that we have.
const SystemCall* device_runtime_call(std::string_view name);

// 0 if the heap is full.
u64 allocate_on_heap(Grid& grid, u64 size, u64 alignment);
// False if the heap did not give that address.
bool release_on_heap(Grid& grid, u64 address);

}  // namespace cuwhy::cpu
