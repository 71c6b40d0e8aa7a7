// Device, managed and pinned memory, and what can be asked about a pointer.
#include "cpu/driver/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

using Kind = Allocation::Kind;
using Area = AddressSpace::Area;

bool is_charged(Kind kind) { return kind == Kind::device || kind == Kind::array || kind == Kind::pooled; }

uint64_t allocate_in_context(Kind kind, size_t size, unsigned flags = 0) {
  const std::shared_ptr<Context> context = current_context();
  forbid_unsafe_call();
  return allocate({.kind = kind, .size = size, .context = context.get(), .device = context->device, .flags = flags},
                  kind == Kind::managed ? Area::host : Area::device, kind == Kind::pinned ? getpagesize() : 512)
      .address;
}

// The host and the device each have their own mapping of pinned memory, so protecting the host's stops no copy.
uint64_t allocate_mapped_twice(size_t size, unsigned flags) {
  const uint64_t address = allocate_in_context(Kind::pinned, size, flags);
  const size_t bytes = round_up(size, getpagesize());
  char* const backing = forever<AddressSpace>().backing(address);
  if (mmap(backing, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) !=
          MAP_FAILED &&
      mremap(backing, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, reinterpret_cast<void*>(address)) != MAP_FAILED)
    return address;
  release(address);
  throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
}

void unmap_both(const Allocation& pinned) {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  const size_t bytes = round_up(pinned.size, getpagesize());
  void* const backing = forever<AddressSpace>().backing(pinned.address);
  require(mmap(reinterpret_cast<void*>(pinned.address), bytes, PROT_NONE, flags, -1, 0) != MAP_FAILED &&
              mmap(backing, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED,
          CUDA_ERROR_OUT_OF_MEMORY);
}

void allocate_pinned(void** made, size_t size, unsigned flags) {
  require(made != nullptr && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
  *made = size == 0 ? nullptr : reinterpret_cast<void*>(allocate_mapped_twice(size, flags));
}

// Freeing waits for the work that may still use the memory.
void free_after_work(uint64_t address, std::initializer_list<Kind> kinds) {
  const std::shared_ptr<Context> context = current_context();
  if (address == 0) return;
  forbid_unsafe_call();
  Context* const owner = allocation_at(address, kinds).context;
  synchronize(owner != nullptr ? *owner : *context);
  Allocation& allocation = allocation_at(address, kinds);
  if (allocation.kind == Kind::pooled || allocation.kind == Kind::of_graph) return free_ordered(allocation);
  release(address);
}

const Allocation& host_allocation(const void* pointer) {
  current_context();
  const Allocation& allocation = deref(find_allocation(reinterpret_cast<uint64_t>(pointer)));
  require(allocation.is_on_host() || allocation.kind == Kind::managed);
  return allocation;
}

Allocation& managed_allocation(CUdeviceptr address, size_t size) {
  current_context();
  device_bytes(address, size);
  Allocation& allocation = deref(find_allocation(address));
  require(allocation.kind == Kind::managed);
  return allocation;
}

int location_number(CUmemLocation location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) return CU_DEVICE_CPU;
  device(location.id);
  return location.id;
}

CUmemLocation location_of(CUdevice number) {
  return {number == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, number};
}

void prefetch(CUdeviceptr address, size_t size, CUmemLocation location, CUstream stream) {
  find_stream(stream);
  managed_allocation(address, size).prefetched_to = location_number(location);
}

void advise(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location) {
  Allocation& allocation = managed_allocation(address, size);
  require(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
  if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY) allocation.read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
  if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION) allocation.preferred_location = location_number(location);
  if (advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION) allocation.preferred_location = CU_DEVICE_INVALID;
}

// For memory that CUDA does not know, `allocation` is null and the attribute gets its empty value.
void read_attribute(void* to, CUpointer_attribute attribute, const Allocation* allocation, CUdeviceptr address) {
  require(to != nullptr);
  const auto put = [&]<class T>(T value, T otherwise = {}) {
    *static_cast<T*>(to) = allocation != nullptr ? value : otherwise;
  };
  const Allocation known = allocation != nullptr ? *allocation : Allocation{};
  const bool managed = known.kind == Kind::managed;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return put(known.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(unsigned{known.is_on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return put(known.is_on_host() || managed ? address : 0, address);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID: return put(known.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put(unsigned{managed});
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return put(known.device, CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return put(known.kind == Kind::device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR: return put(known.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE: return put(known.size);
    case CU_POINTER_ATTRIBUTE_MAPPED: return put(true);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE: return put(false);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return put(unsigned{CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE});
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return put(known.pool.get());
    default: throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

}  // namespace

void charge(CUdevice ordinal, uint64_t size) {
  uint64_t& used = device(ordinal).used_bytes;
  require(size <= driver().gpu.memory_bytes - used, CUDA_ERROR_OUT_OF_MEMORY);
  used += size;
}

Allocation& record(Allocation allocation) {
  allocation.id = ++driver().last_id;
  const uint64_t address = allocation.address;
  Allocation& kept = forever<Allocations>()[address] = std::move(allocation);
  if (kept.context != nullptr) kept.context->cleanups[&kept] = [address] { release(address); };
  return kept;
}

Allocation& allocate(Allocation wanted, Area area, uint64_t alignment) {
  if (is_charged(wanted.kind)) charge(wanted.device, wanted.size);
  wanted.address = forever<AddressSpace>().allocate(area, wanted.size, alignment);
  return record(std::move(wanted));
}

void forget(const Allocation& allocation) {
  if (is_charged(allocation.kind)) device(allocation.device).used_bytes -= allocation.size;
  if (allocation.context != nullptr) allocation.context->cleanups.erase(&allocation);
  forever<Allocations>().erase(uint64_t{allocation.address});
}

void release(uint64_t address) {
  const Allocation* const allocation = find_allocation(address);
  if (allocation == nullptr) return;
  auto& space = forever<AddressSpace>();
  if (allocation->kind == Kind::pinned) unmap_both(*allocation);
  if (allocation->kind == Kind::registered) {
    space.unregister_host(address);
  } else {
    space.release(allocation->kind == Kind::imported ? address / AddressSpace::page_size * AddressSpace::page_size
                                                     : address);
  }
  forget(*allocation);
}

Allocation* find_allocation(uint64_t address) {
  auto& allocations = forever<Allocations>();
  const auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation& allocation = std::prev(after)->second;
  return address - allocation.address < std::max<uint64_t>(allocation.size, 1) ? &allocation : nullptr;
}

Allocation& allocation_at(uint64_t address, std::initializer_list<Kind> kinds) {
  Allocation& allocation = deref(find_allocation(address));
  require(allocation.address == address && std::ranges::count(kinds, allocation.kind) != 0);
  return allocation;
}

// Only mappings of virtual memory join up with their neighbours.
char* device_bytes(uint64_t address, uint64_t size) {
  const Allocation* allocation = &deref(find_allocation(address));
  while (size > allocation->address + allocation->size - address) {
    require(allocation->kind == Kind::mapped);
    allocation = &allocation_at(allocation->address + allocation->size, {Kind::mapped});
  }
  return forever<AddressSpace>().backing(address);
}

namespace api {

void cuMemGetInfo_v2(size_t* free, size_t* total) {
  set_if_wanted(free, driver().gpu.memory_bytes - device(current_context()->device).used_bytes);
  set_if_wanted(total, driver().gpu.memory_bytes);
}

void cuMemAlloc_v2(CUdeviceptr* made, size_t size) {
  current_context();
  require(made != nullptr && size != 0);
  *made = allocate_in_context(Kind::device, size);
}

void cuMemAllocPitch_v2(CUdeviceptr* made, size_t* pitch, size_t width, size_t height, unsigned element_size) {
  require(made != nullptr && pitch != nullptr && width != 0 && height != 0);
  require(element_size == 4 || element_size == 8 || element_size == 16);
  size_t size = 0;
  require(width < SIZE_MAX / 2 && !__builtin_mul_overflow(round_up(width, 512), height, &size),
          CUDA_ERROR_OUT_OF_MEMORY);
  *made = allocate_in_context(Kind::device, size);
  *pitch = size / height;
}

void cuMemAllocManaged(CUdeviceptr* made, size_t size, unsigned flags) {
  require(made != nullptr && size != 0 && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  *made = allocate_in_context(Kind::managed, size, flags);
}

void cuMemFree_v2(CUdeviceptr address) {
  free_after_work(address, {Kind::device, Kind::managed, Kind::pooled, Kind::of_graph});
}

void cuMemAllocHost_v2(void** made, size_t size) { allocate_pinned(made, size, 0); }

void cuMemHostAlloc(void** made, size_t size, unsigned flags) { allocate_pinned(made, size, flags); }

void cuMemFreeHost(void* pointer) { free_after_work(reinterpret_cast<uint64_t>(pointer), {Kind::pinned}); }

void cuMemHostRegister_v2(void* pointer, size_t size, unsigned flags) {
  const std::shared_ptr<Context> context = current_context();
  const auto address = reinterpret_cast<uint64_t>(pointer);
  require(address != 0 && size != 0 && address + size > address && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
  const Allocation* const holder = find_allocation(address);
  require(!forever<AddressSpace>().is_device_address(address) &&
          (holder == nullptr || holder->kind == Kind::registered));
  const auto next = forever<Allocations>().lower_bound(address);
  require(holder == nullptr && (next == forever<Allocations>().end() || next->first >= address + size),
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  forever<AddressSpace>().register_host(address, size);
  record({Kind::registered, address, size, context.get(), context->device, flags});
}

void cuMemHostUnregister(void* pointer) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  require(address != 0);
  require(find_allocation(address) != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  free_after_work(address, {Kind::registered});
}

void cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer, unsigned flags) {
  require(flags == 0);
  host_allocation(pointer);
  deref(address) = reinterpret_cast<CUdeviceptr>(pointer);
}

void cuMemHostGetFlags(unsigned* flags, void* pointer) {
  deref(flags) = host_allocation(pointer).flags | CU_MEMHOSTALLOC_DEVICEMAP;
}

void cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  current_context();
  const Allocation* const allocation = find_allocation(address);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  set_if_wanted(base, allocation->address);
  set_if_wanted(size, allocation->size);
}

void cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  driver();
  const Allocation& allocation = deref(find_allocation(address));
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation.is_on_host() ||
          allocation.kind == Kind::managed);
  read_attribute(value, attribute, &allocation, address);
}

void cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values, CUdeviceptr address) {
  driver();
  require(attributes != nullptr && values != nullptr);
  for (unsigned index = 0; index < count; ++index)
    read_attribute(values[index], attributes[index], find_allocation(address), address);
}

void cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  require(value != nullptr && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && find_allocation(address) != nullptr);
}

void cuMemPrefetchAsync_v2(CUdeviceptr address, size_t size, CUmemLocation location, unsigned, CUstream stream) {
  prefetch(address, size, location, stream);
}

#undef cuMemPrefetchAsync
void cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUdevice to, CUstream stream) {
  prefetch(address, size, location_of(to), stream);
}

void cuMemAdvise_v2(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location) {
  advise(address, size, advice, location);
}

#undef cuMemAdvise
void cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUdevice about) {
  advise(address, size, advice, location_of(about));
}

void cuMemRangeGetAttribute(void* value, size_t room, CUmem_range_attribute attribute, CUdeviceptr address,
                            size_t size) {
  const Allocation& allocation = managed_allocation(address, size);
  require(value != nullptr && room >= sizeof(int));
  int& answer = *static_cast<int*>(value);
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: answer = allocation.read_mostly; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: answer = allocation.preferred_location; break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: answer = allocation.prefetched_to; break;
    default: unsupported("attribute " + std::to_string(attribute) + " of a range of managed memory");
  }
}

void cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags) {
  find_stream(stream);
  managed_allocation(address, size);
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST || flags == CU_MEM_ATTACH_SINGLE);
}

}  // namespace api
}  // namespace cuwhy::cpu
