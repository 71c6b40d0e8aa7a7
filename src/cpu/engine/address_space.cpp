#include "cpu/engine/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace cuwhy::cpu {
namespace {

constexpr int lazy_memory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

uint64_t map_or_throw(void* address, uint64_t size, int protection, int flags, int file = -1, uint64_t offset = 0) {
  void* const mapped = mmap(address, size, protection, flags, file, offset);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  return reinterpret_cast<uint64_t>(mapped);
}

uint64_t reserve_aligned(uint64_t size, uint64_t alignment) {
  return round_up(map_or_throw(nullptr, size + alignment, PROT_NONE, lazy_memory), alignment);
}

}  // namespace

void RangeAllocator::insert(uint64_t begin, uint64_t size) {
  if (size == 0) return;
  free_.emplace(begin, size);
  free_by_size_.emplace(size, begin);
}

void RangeAllocator::erase(uint64_t begin, uint64_t size) {
  free_.erase(begin);
  free_by_size_.erase({size, begin});
}

std::optional<uint64_t> RangeAllocator::allocate(uint64_t size, uint64_t alignment) {
  auto fit = free_by_size_.lower_bound({size, 0});
  if (fit != free_by_size_.end() && fit->second % alignment != 0)
    fit = free_by_size_.lower_bound({size + alignment - 1, 0});
  if (fit == free_by_size_.end()) return std::nullopt;
  const uint64_t begin = round_up(fit->second, alignment);
  return claim(begin, size) ? std::optional(begin) : std::nullopt;
}

bool RangeAllocator::claim(uint64_t begin, uint64_t size) {
  const auto after = free_.upper_bound(begin);
  if (after == free_.begin()) return false;
  const auto [start, length] = *std::prev(after);
  if (begin - start > length || size > length - (begin - start)) return false;
  erase(start, length);
  insert(start, begin - start);
  insert(begin + size, start + length - (begin + size));
  used_.emplace(begin, size);
  return true;
}

uint64_t RangeAllocator::release(uint64_t begin) {
  const auto part = used_.extract(begin);
  if (part.empty()) return 0;
  uint64_t end = begin + part.mapped();
  if (const auto next = free_.find(end); next != free_.end()) {
    end += next->second;
    erase(next->first, next->second);
  }
  if (const auto after = free_.lower_bound(begin); after != free_.begin()) {
    if (const auto [start, length] = *std::prev(after); start + length == begin) {
      erase(start, length);
      begin = start;
    }
  }
  insert(begin, end - begin);
  return part.mapped();
}

AddressSpace::AddressSpace()
    : base_(reserve_aligned(page_count * page_size + 2 * window_size, window_size)),
      pages_(page_count),
      device_(base_ + constant_span, device_span - constant_span),
      constant_(base_ + page_size, constant_span - page_size),
      host_(base_ + 2 * device_span, host_span) {}

RangeAllocator& AddressSpace::ranges_of(uint64_t address) {
  if (!is_device_address(address)) return host_;
  return address - base_ < constant_span ? constant_ : device_;
}

// Backing pages are replaced, never taken away: a kernel that still uses them must not crash the process.
void AddressSpace::renew(uint64_t address, uint64_t size) const {
  map_or_throw(backing(address), size, PROT_READ | PROT_WRITE, lazy_memory | MAP_FIXED);
}

uint64_t AddressSpace::allocate(Area area, uint64_t size, uint64_t alignment) {
  if (size > host_span) throw std::bad_alloc();
  const bool whole_pages = size > page_size / 2;
  if (whole_pages) alignment = std::max(alignment, page_size);
  size = round_up(std::max<uint64_t>(size, 1), alignment);

  const std::lock_guard lock(mutex_);
  RangeAllocator& ranges = area == Area::host ? host_ : area == Area::constant ? constant_ : device_;
  const std::optional<uint64_t> address = ranges.allocate(size, alignment);
  if (!address) throw std::bad_alloc();
  const auto access = static_cast<Access>(area == Area::constant ? read_write | constant_bank : read_write);
  if (whole_pages) {
    renew(*address, size);
  } else {
    for (uint64_t page = *address / page_size * page_size; page < *address + size; page += page_size)
      if (tenants_[page]++ == 0) renew(page, page_size);
  }
  protect(*address, size, access);
  return *address;
}

void AddressSpace::release(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const uint64_t size = ranges_of(address).release(address);
  if (size >= page_size) return unmap(address, size);
  for (uint64_t page = address / page_size * page_size; size != 0 && page < address + size; page += page_size) {
    if (--tenants_[page] != 0) continue;
    tenants_.erase(page);
    unmap(page, page_size);
  }
}

uint64_t AddressSpace::reserve(uint64_t size, uint64_t alignment, uint64_t wanted) {
  if (size > device_span || alignment > device_span) throw std::bad_alloc();
  size = round_up(size, page_size);
  const std::lock_guard lock(mutex_);
  if (wanted % page_size == 0 && device_.claim(wanted, size)) return wanted;
  const std::optional<uint64_t> address = device_.allocate(size, std::max(alignment, page_size));
  if (!address) throw std::bad_alloc();
  return *address;
}

void AddressSpace::unreserve(uint64_t address) {
  const std::lock_guard lock(mutex_);
  device_.release(address);
}

void AddressSpace::map(uint64_t address, uint64_t size, int file, uint64_t offset) {
  map_or_throw(backing(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset);
}

void AddressSpace::unmap(uint64_t address, uint64_t size) {
  protect(address, size, no_access);
  renew(address, size);
}

void AddressSpace::protect(uint64_t address, uint64_t size, Access access) {
  for (uint64_t page = (address - base_) / page_size; page * page_size < address - base_ + size; ++page)
    pages_[page] = access;
}

void AddressSpace::register_host(uint64_t address, uint64_t size) {
  const std::lock_guard lock(mutex_);
  registered_[address] = size;
}

void AddressSpace::unregister_host(uint64_t address) {
  const std::lock_guard lock(mutex_);
  registered_.erase(address);
}

char* AddressSpace::registered(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto after = registered_.upper_bound(address);
  if (after == registered_.begin()) return nullptr;
  const auto [begin, size] = *std::prev(after);
  return address < round_up(begin + size, getpagesize()) ? reinterpret_cast<char*>(address) : nullptr;
}

}  // namespace cuwhy::cpu
