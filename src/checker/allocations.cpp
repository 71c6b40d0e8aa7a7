#include "checker/allocations.h"

#include "support/forever.h"

namespace cuwhy::checker {

using facts::Memory;
using State = Allocation::State;

namespace {

constexpr size_t remembered_frees = 65536;

// An array's `address` is a handle and its size is elsewhere.
uint64_t reach_of(const Allocation& allocation) {
  return allocation.memory == Memory::array ? 1 : allocation.size + allocation.padding;
}

}  // namespace

facts::Array Allocation::as_fact() const {
  const auto known = [](const Call& call) { return call.stack ? std::optional(call.as_fact()) : std::nullopt; };
  return {memory, address, size, pitch, row_bytes, name, known(allocated), known(freed)};
}

AllocationMap::Map::const_iterator AllocationMap::holder(const Map& map, uint64_t address) {
  auto after = map.upper_bound(address);
  if (after == map.begin()) return map.end();
  --after;
  return address - after->first < reach_of(*after->second) ? after : map.end();
}

AllocationRef AllocationMap::put(Allocation allocation) {
  version_++;
  if (!allocation.is_live()) erase_blocks(allocation.address, allocation.end());
  if (allocation.state == State::released) released_.emplace_back(allocation.address, allocation.id);
  if (released_.size() > remembered_frees) {
    const auto oldest = map_.find(released_.front().first);
    if (oldest != map_.end() && oldest->second->id == released_.front().second && !oldest->second->is_live())
      map_.erase(oldest);
    released_.pop_front();
  }
  const uint64_t address = allocation.address;
  return map_[address] = std::make_shared<const Allocation>(std::move(allocation));
}

AllocationRef AllocationMap::add(Allocation allocation) {
  const std::lock_guard lock(mutex_);
  auto overlap = holder(allocation.address);
  if (overlap == map_.end()) overlap = map_.lower_bound(allocation.address);
  while (overlap != map_.end() && overlap->first < allocation.address + reach_of(allocation)) {
    // Graphs use the same addresses again, at different moments of one launch.
    if (const Allocation& other = *overlap->second;
        allocation.memory == Memory::graph && other.memory == Memory::graph) {
      const uint64_t end = std::max(allocation.end(), other.end());
      allocation.address = std::min(allocation.address, other.address);
      allocation.size = end - allocation.address;
    }
    overlap = map_.erase(overlap);
  }
  allocation.id = ++last_id_;
  return put(std::move(allocation));
}

void AllocationMap::update(const Allocation& changed) {
  const std::lock_guard lock(mutex_);
  if (const auto found = map_.find(changed.address); found != map_.end() && found->second->id == changed.id)
    put(changed);
}

void AllocationMap::remove(uint64_t address) {
  const std::lock_guard lock(mutex_);
  version_ += map_.erase(address);
}

bool AllocationMap::free(const Allocation& allocation, State state, Call call) {
  const std::lock_guard lock(mutex_);
  const auto found = map_.find(allocation.address);
  if (found == map_.end() || found->second->id != allocation.id || found->second->state >= state) return false;
  Allocation freed = *found->second;
  freed.state = state;
  if (!freed.freed.stack) freed.freed = call;
  put(std::move(freed));
  return true;
}

void AllocationMap::map(Allocation mapping) {
  const auto is_mapped = [](const AllocationRef& other) {
    return other && other->memory == Memory::virtual_mapping && other->is_live();
  };
  if (const AllocationRef after = find(mapping.end()); is_mapped(after)) mapping.size += after->size;
  if (const AllocationRef before = find(mapping.address - 1); is_mapped(before)) {
    mapping.size += before->size;
    mapping.address = before->address;
    mapping.allocated = before->allocated;
  }
  add(std::move(mapping));
}

void AllocationMap::unmap(uint64_t address, uint64_t size, Call call) {
  const AllocationRef whole = find(address);
  if (!whole || whole->memory != Memory::virtual_mapping) return;
  const auto keep = [&](uint64_t from, uint64_t to, State state) {
    Allocation part = *whole;
    part.address = from;
    part.size = to - from;
    part.state = state;
    if (state != State::live) part.freed = call;
    if (from < to) add(std::move(part));
  };
  keep(address, address + size, State::released);
  keep(whole->address, address, State::live);
  keep(address + size, whole->end(), State::live);
}

AllocationRef AllocationMap::find(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const auto found = holder(address);
  return found == map_.end() ? nullptr : found->second;
}

AllocationRef AllocationMap::nearest(uint64_t address, uint64_t reach) const {
  const std::lock_guard lock(mutex_);
  const auto after = map_.upper_bound(address);
  const uint64_t ahead = after == map_.end() ? ~0ULL : after->first - address;
  const uint64_t behind = after == map_.begin() ? ~0ULL : address - std::min(address, std::prev(after)->second->end());
  if (std::min(ahead, behind) > reach) return nullptr;
  return behind <= ahead ? std::prev(after)->second : after->second;
}

void AllocationMap::erase_blocks(uint64_t from, uint64_t to) {
  const auto first = holder(blocks_, from);
  blocks_.erase(first != blocks_.end() ? first : blocks_.lower_bound(from), blocks_.lower_bound(to));
}

uint64_t AllocationMap::add_block(uint64_t address, uint64_t size, Call call) {
  const std::lock_guard lock(mutex_);
  const auto found = holder(address);
  if (size == 0 || found == map_.end()) return 0;
  const Allocation& pool = *found->second;
  if (!pool.is_live() || !pool.holds(address) || size > pool.end() - address) return 0;
  erase_blocks(address, address + size);
  blocks_[address] = std::make_shared<const Allocation>(
      Allocation{.memory = pool.memory == Memory::virtual_mapping ? Memory::device : pool.memory,
                 .address = address,
                 .size = size,
                 .context = pool.context,
                 .allocated = call,
                 .id = ++last_id_});
  return last_id_;
}

void AllocationMap::free_block(uint64_t address, uint64_t id, Call call) {
  const std::lock_guard lock(mutex_);
  const auto found = blocks_.find(address);
  if (found == blocks_.end() || !found->second->is_live() || (id != 0 && found->second->id != id)) return;
  auto freed = std::make_shared<Allocation>(*found->second);
  freed->state = State::released;
  freed->freed = call;
  found->second = std::move(freed);
}

AllocationRef AllocationMap::array_at(uint64_t address) const {
  const std::lock_guard lock(mutex_);
  const auto found = holder(address), block = holder(blocks_, address);
  if (block != blocks_.end()) return block->second->is_live() ? block->second : nullptr;
  if (found == map_.end() || !found->second->is_live() || !found->second->holds(address)) return nullptr;
  const bool is_pool = blocks_.lower_bound(found->first) != blocks_.lower_bound(found->second->end());
  return is_pool ? nullptr : found->second;
}

std::pair<AllocationRef, gpu::Bounds> AllocationMap::block_bounds_of(uint64_t pointer, bool is_element) const {
  const auto found = holder(blocks_, pointer);
  AllocationRef owner = found == blocks_.end() ? nullptr : found->second;
  AllocationRef before;
  if (!is_element && (!owner || owner->address == pointer)) {
    const auto last = holder(blocks_, pointer - 1);
    if (last != blocks_.end() && last->second->is_live()) before = last->second;
  }
  // The allocation that starts here, if any, is no part of that pool.
  if (!owner && map_.contains(pointer)) return {};
  if (before && (!owner || !owner->is_live())) owner = before;
  if (!owner) return {};
  const auto start = static_cast<int64_t>((before ? before : owner)->address);
  return {owner, {start, owner->is_live() ? static_cast<int64_t>(owner->end()) : start}};
}

std::pair<AllocationRef, gpu::Bounds> AllocationMap::bounds_of(uint64_t pointer, bool is_element) const {
  constexpr gpu::Bounds unknown = {gpu::unknown_low, gpu::unknown_high};
  const std::lock_guard lock(mutex_);
  if (auto in_pool = block_bounds_of(pointer, is_element); in_pool.first) return in_pool;
  auto found = holder(pointer);
  if (found == map_.end() || found->second->state == State::released) {
    const auto before = holder(pointer - 1);
    if (before == map_.end() || !before->second->is_live() || pointer != before->second->end())
      return {nullptr, unknown};
    found = before;
  }
  const AllocationRef& owner = found->second;
  const auto start = static_cast<int64_t>(owner->address);
  // In the padding, it is most likely `next - 1`, for indices that count from 1.
  if (pointer > owner->end()) return {owner, unknown};
  if (!owner->is_live()) return {owner, {start, start}};

  gpu::Bounds bounds = {start, static_cast<int64_t>(owner->end())};
  const auto joins = [&](const Allocation& other) {
    return other.memory == Memory::registered && owner->memory == Memory::registered;
  };
  for (auto before = std::make_reverse_iterator(found); before != map_.rend() && before->second->is_live(); ++before) {
    const Allocation& other = *before->second;
    if (static_cast<int64_t>(other.end()) != bounds.low || (!joins(other) && pointer != other.end())) break;
    bounds.low = static_cast<int64_t>(other.address);
  }
  for (auto after = std::next(found); after != map_.end() && after->second->is_live(); ++after) {
    if (static_cast<int64_t>(after->first) != bounds.high || !joins(*after->second)) break;
    bounds.high = static_cast<int64_t>(after->second->end());
  }
  return {owner, bounds};
}

std::vector<gpu::Bounds> AllocationMap::live_ranges(bool with_pending_frees) const {
  const std::lock_guard lock(mutex_);
  std::vector<gpu::Bounds> ranges;
  for (const auto& [address, allocation] : map_) {
    const bool is_pending = allocation->state == State::quarantined && allocation->memory == Memory::stream_ordered;
    if (!allocation->is_live() && !(with_pending_frees && is_pending)) continue;
    if (ranges.empty() || ranges.back().high != static_cast<int64_t>(address))
      ranges.push_back({static_cast<int64_t>(address)});
    ranges.back().high = static_cast<int64_t>(allocation->end());
  }
  return ranges;
}

std::vector<AllocationRef> AllocationMap::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<AllocationRef> every;
  every.reserve(map_.size());
  for (const auto& [address, allocation] : map_) every.push_back(allocation);
  return every;
}

AllocationMap& allocations() { return forever<AllocationMap>(); }

AllocationMap& arrays() {
  struct Arrays : AllocationMap {};
  return forever<Arrays>();
}

}  // namespace cuwhy::checker
