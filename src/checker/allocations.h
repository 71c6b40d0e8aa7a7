// The allocation map: every range of memory that a kernel may use, and those that it might wrongly still use.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "checker/call.h"
#include "checker/driver.h"
#include "gpu/abi.h"

namespace cuwhy::checker {

// Never changed once it is in the map; a change of state makes a new one with the same `id`.
struct Allocation {
  enum class State { live, quarantined, released };

  facts::Memory memory = facts::Memory::device;
  uint64_t address = 0, size = 0;
  uint64_t padding = 0;  // ours, after the end
  uint64_t pitch = 0, row_bytes = 0;
  uint64_t device_address = 0;  // where kernels see host memory, if not at `address`
  std::string name;
  CUcontext context = nullptr;
  Call allocated, freed;
  State state = State::live;
  bool is_users = false;  // rather than a library's or a module's
  bool blamed = false;    // a finding already explains why it is never freed
  uint64_t id = 0;

  uint64_t end() const { return address + size; }
  bool is_live() const { return state == State::live; }
  bool holds(uint64_t byte) const { return byte - address < size; }
  bool is_seen_by_host() const {
    return memory == facts::Memory::pinned || memory == facts::Memory::registered || memory == facts::Memory::managed;
  }
  facts::Array as_fact() const;
};
using AllocationRef = std::shared_ptr<const Allocation>;

class AllocationMap {
 public:
  // Takes the place of whatever it overlaps.
  AllocationRef add(Allocation allocation);
  void update(const Allocation& changed);
  void remove(uint64_t address);

  // Marks it freed unless another thread just has. Gives whether this call did.
  bool free(const Allocation& allocation, Allocation::State state, Call call);

  // Mappings that touch are one array, whose parts can be unmapped alone.
  void map(Allocation mapping);
  void unmap(uint64_t address, uint64_t size, Call call);

  // The allocation that holds this byte or has it in its padding, freed or not.
  AllocationRef find(uint64_t address) const;
  // The closest within `reach` bytes on either side.
  AllocationRef nearest(uint64_t address, uint64_t reach) const;
  // What a pointer may reach: a pool's block if it is in one, else its allocation. A pointer one past the end belongs
  // to its array, unless the caller knows that it is an element's.
  std::pair<AllocationRef, gpu::Bounds> bounds_of(uint64_t pointer, bool is_element = false) const;
  // The live block or allocation that holds this byte; null in the unused parts of a pool.
  AllocationRef array_at(uint64_t address) const;

  // The blocks that a pool cuts out of an allocation. Only `bounds_of` and `array_at` see them. A new one takes the
  // place of those that it overlaps, and gives its id; 0 if it is in no allocation. An `id` of 0 frees any.
  uint64_t add_block(uint64_t address, uint64_t size, Call call);
  void free_block(uint64_t address, uint64_t id, Call call);

  // In ascending order, with ranges that touch joined: a pointer to their border could belong to either.
  std::vector<gpu::Bounds> live_ranges(bool with_pending_frees) const;
  std::vector<AllocationRef> all() const;
  uint64_t version() const { return version_; }
  uint64_t last_id() const { return last_id_; }

 private:
  using Map = std::map<uint64_t, AllocationRef>;
  static Map::const_iterator holder(const Map& map, uint64_t address);
  Map::const_iterator holder(uint64_t address) const { return holder(map_, address); }
  void erase_blocks(uint64_t from, uint64_t to);
  std::pair<AllocationRef, gpu::Bounds> block_bounds_of(uint64_t pointer, bool is_element) const;
  AllocationRef put(Allocation allocation);

  mutable std::mutex mutex_;
  Map map_, blocks_;
  std::deque<std::pair<uint64_t, uint64_t>> released_;  // addresses and ids, oldest first
  std::atomic<uint64_t> version_ = 1;
  std::atomic<uint64_t> last_id_ = 0;
};

AllocationMap& allocations();

// CUDA arrays, by their handles.
AllocationMap& arrays();

}  // namespace cuwhy::checker
