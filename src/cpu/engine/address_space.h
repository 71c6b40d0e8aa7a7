// The addresses that kernels can use, and the host memory behind them.
//
// One reservation holds, in order: device addresses, which stay unmapped so that the host faults on them; the memory
// that backs them; pinned and managed memory; and the windows through which generic addresses reach shared and local
// memory. As on a GPU, memory is mapped in pages of 2 MiB, so a small overrun goes unnoticed here.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <vector>

namespace cuwhy::cpu {

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

// Hands out parts of a range of addresses, best fit first. It touches no memory.
class RangeAllocator {
 public:
  RangeAllocator(uint64_t begin, uint64_t size) { insert(begin, size); }
  std::optional<uint64_t> allocate(uint64_t size, uint64_t alignment);
  // Takes exactly this part, if it is free.
  bool claim(uint64_t begin, uint64_t size);
  // The size of the part that began at `begin`, or 0 if none did.
  uint64_t release(uint64_t begin);

 private:
  void insert(uint64_t begin, uint64_t size);
  void erase(uint64_t begin, uint64_t size);

  std::map<uint64_t, uint64_t> free_, used_;
  std::set<std::pair<uint64_t, uint64_t>> free_by_size_;
};

enum Access : uint8_t { no_access = 0, readable = 1, writable = 2, read_write = 3, constant_bank = 4 };

class AddressSpace {
 public:
  static constexpr uint64_t page_size = 2 << 20;
  static constexpr uint64_t window_size = 1ULL << 32;
  enum class Area { device, constant, host };

  AddressSpace();  // throws std::bad_alloc where the process may not reserve that much

  uint64_t allocate(Area area, uint64_t size, uint64_t alignment = 512);  // throws std::bad_alloc
  void release(uint64_t address);

  // Device addresses with nothing behind them, for `map` to fill with a file's pages.
  uint64_t reserve(uint64_t size, uint64_t alignment, uint64_t wanted = 0);
  void unreserve(uint64_t address);
  void map(uint64_t address, uint64_t size, int file, uint64_t offset);
  void unmap(uint64_t address, uint64_t size);
  void protect(uint64_t address, uint64_t size, Access access);

  // The program's own memory, made reachable for kernels.
  void register_host(uint64_t address, uint64_t size);
  void unregister_host(uint64_t address);

  // Where the host finds what kernels call `address`, whether or not they may use it.
  char* backing(uint64_t address) const {
    return reinterpret_cast<char*>(address - base_ < device_span ? address + device_span : address);
  }
  // The same, good for the whole page; null if the page is not ours or does not allow that.
  char* in_page(uint64_t address, Access access) const {
    const uint64_t page = (address - base_) / page_size;
    return page < page_count && (pages_[page].load(std::memory_order_relaxed) & access) != 0 ? backing(address)
                                                                                             : nullptr;
  }
  char* translate(uint64_t address, Access access) const {
    char* const found = in_page(address, access);
    return found != nullptr ? found : registered(address);
  }
  bool is_device_address(uint64_t address) const { return address - base_ < device_span; }

  uint64_t shared_window() const { return base_ + page_count * page_size; }
  uint64_t local_window() const { return shared_window() + window_size; }

 private:
  static constexpr uint64_t device_span = 1ULL << 41, constant_span = 1ULL << 32, host_span = 1ULL << 40;
  static constexpr uint64_t page_count = (2 * device_span + host_span) / page_size;

  RangeAllocator& ranges_of(uint64_t address);
  char* registered(uint64_t address) const;
  void renew(uint64_t address, uint64_t size) const;

  uint64_t base_;
  std::vector<std::atomic<uint8_t>> pages_;
  mutable std::shared_mutex mutex_;
  RangeAllocator device_, constant_, host_;
  std::map<uint64_t, uint32_t> tenants_;  // of each page that small allocations share
  std::map<uint64_t, uint64_t> registered_;
};

}  // namespace cuwhy::cpu
