// Stream-ordered memory, of pools and of graphs. A pool keeps nothing back, and only counts.
#include <algorithm>

#include "cpu/driver/memory.h"
#include "cpu/driver/shared_file.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {

struct Pool {
  CUmemPoolProps properties{};
  std::map<CUmemPool_attribute, uint64_t> attributes{{CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, 1},
                                                     {CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, 1},
                                                     {CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 1}};
  std::map<int, CUmemAccess_flags> access;

  void count(uint64_t change) {
    const uint64_t used = attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] += change;
    attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
    for (const auto high : {CU_MEMPOOL_ATTR_USED_MEM_HIGH, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH})
      attributes[high] = std::max(attributes[high], used);
  }
};

namespace {

using Kind = Allocation::Kind;
using Pools = Handles<Pool, CUmemoryPool, CUDA_ERROR_INVALID_VALUE>;

struct DevicePools {
  CUmemoryPool standard = nullptr, current = nullptr;
  std::shared_ptr<Pool> of_graphs = std::make_shared<Pool>();
};

CUmemoryPool add_pool(const CUmemPoolProps& properties) {
  auto pool = std::make_shared<Pool>(Pool{properties});
  pool->access[properties.location.id] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return forever<Pools>().add(pool);
}

DevicePools& pools_of(CUdevice ordinal) {
  device(ordinal);
  DevicePools& pools = forever<std::map<CUdevice, DevicePools>>()[ordinal];
  if (pools.standard == nullptr) {
    pools.standard =
        add_pool({.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}});
  }
  if (!forever<Pools>().contains(pools.current)) pools.current = pools.standard;
  return pools;
}

void allocate_ordered(CUdeviceptr* made, size_t size, CUmemoryPool handle, CUstream stream_handle) {
  const std::shared_ptr<Stream> stream = find_stream(stream_handle);
  const std::shared_ptr<Pool> pool = forever<Pools>()[handle];
  deref(made) = 0;
  if (size == 0) return;
  const bool on_device = pool->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const CUdevice ordinal = on_device ? pool->properties.location.id : 0;
  if (stream->capture) {
    const Operation operation = allocation_operation(ordinal, size);
    *made = operation.description.alloc.dptr;
    return enqueue(stream_handle, operation);
  }
  const uint64_t limit = pool->properties.maxSize;
  require(limit == 0 || (size <= limit && pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] <= limit - size),
          CUDA_ERROR_OUT_OF_MEMORY);
  *made = allocate({.kind = Kind::pooled, .size = size, .device = ordinal, .pool = pool},
                   on_device ? AddressSpace::Area::device : AddressSpace::Area::host)
              .address;
  pool->count(size);
}

void set_live(Allocation& allocation, bool live) {
  if (std::exchange(allocation.live, live) != live) allocation.pool->count(live ? allocation.size : -allocation.size);
}

CUmemPool_attribute as_pool_attribute(CUgraphMem_attribute attribute) {
  constexpr std::array same{CU_MEMPOOL_ATTR_USED_MEM_CURRENT, CU_MEMPOOL_ATTR_USED_MEM_HIGH,
                            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH};
  require(attribute < same.size());
  return same[attribute];
}

bool is_flag(CUmemPool_attribute attribute) { return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

}  // namespace

void free_ordered(Allocation& allocation) {
  require(allocation.live);
  set_live(allocation, false);
  if (allocation.kind == Kind::pooled) release(allocation.address);
}

// Its address is the same at every launch, and stays taken for as long as the process lives.
Operation allocation_operation(CUdevice ordinal, size_t size) {
  require(size != 0);
  require(size <= driver().gpu.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  Allocation& allocation = allocate(
      {.kind = Kind::of_graph, .size = size, .device = ordinal, .pool = pools_of(ordinal).of_graphs, .live = false},
      AddressSpace::Area::device);
  Operation operation{.on_submission = [&allocation] { set_live(allocation, true); }};
  operation.description.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  operation.description.alloc = {.poolProps = forever<Pools>()[pools_of(ordinal).standard]->properties,
                                 .bytesize = size,
                                 .dptr = allocation.address};
  return operation;
}

Operation release_operation(CUdeviceptr address) {
  Allocation& allocation = allocation_at(address, {Kind::of_graph});
  Operation operation{.on_submission = [&allocation] { set_live(allocation, false); }};
  operation.description.type = CU_GRAPH_NODE_TYPE_MEM_FREE;
  operation.description.free.dptr = address;
  return operation;
}

namespace api {

void cuMemAllocAsync(CUdeviceptr* made, size_t size, CUstream stream) {
  allocate_ordered(made, size, pools_of(find_stream(stream)->context->device).current, stream);
}

void cuMemAllocFromPoolAsync(CUdeviceptr* made, size_t size, CUmemoryPool pool, CUstream stream) {
  allocate_ordered(made, size, pool, stream);
}

void cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  if (address == 0) return;
  if (stream->capture) return enqueue(handle, release_operation(address));
  Allocation& allocation = allocation_at(address, {Kind::pooled, Kind::of_graph, Kind::device, Kind::imported});
  if (allocation.kind == Kind::of_graph) return free_ordered(allocation);
  if (allocation.pool) set_live(allocation, false);
  forget(allocation);
  const auto give_back = [address] {
    forever<AddressSpace>().release(address);
    return CUDA_SUCCESS;
  };
  submit(stream, Stream::Task{.work = give_back}, true);
}

void cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice ordinal) { deref(pool) = pools_of(ordinal).standard; }

void cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice ordinal) { deref(pool) = pools_of(ordinal).current; }

void cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool pool) {
  require(forever<Pools>()[pool]->properties.location.id == ordinal);
  pools_of(ordinal).current = pool;
}

void cuMemPoolCreate(CUmemoryPool* made, const CUmemPoolProps* properties) {
  require(deref(properties).allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
  if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) device(properties->location.id);
  deref(made) = add_pool(*properties);
}

void cuMemPoolDestroy(CUmemoryPool pool) {
  require(pool != pools_of(forever<Pools>()[pool]->properties.location.id).standard);
  forever<Pools>().remove(pool);
}

void cuMemPoolTrimTo(CUmemoryPool pool, size_t) { forever<Pools>()[pool]; }

void cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  require(value != nullptr);
  forever<Pools>()[pool]->attributes[attribute] =
      is_flag(attribute) ? *static_cast<int*>(value) : *static_cast<uint64_t*>(value);
}

void cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  const uint64_t answer = forever<Pools>()[pool]->attributes[attribute];
  if (is_flag(attribute)) {
    deref(static_cast<int*>(value)) = static_cast<int>(answer);
  } else {
    deref(static_cast<uint64_t*>(value)) = answer;
  }
}

void cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* rules, size_t count) {
  for (const CUmemAccessDesc& rule : std::span(&deref(rules), count))
    forever<Pools>()[pool]->access[rule.location.id] = rule.flags;
}

void cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool pool, CUmemLocation* location) {
  deref(flags) = forever<Pools>()[pool]->access[deref(location).id];
}

// Each exported pointer names its own memory, so a pool's handle has nothing to carry.
void cuMemPoolExportToShareableHandle(void* exported, CUmemoryPool pool, CUmemAllocationHandleType type,
                                      unsigned long long flags) {
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0 &&
          (forever<Pools>()[pool]->properties.handleTypes & type) != 0);
  deref(static_cast<int*>(exported)) = dup(SharedFile::create(0).descriptor());
}

void cuMemPoolImportFromShareableHandle(CUmemoryPool* made, void* exported, CUmemAllocationHandleType type,
                                        unsigned long long flags) {
  driver();
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
  SharedFile::copy_of(static_cast<int>(reinterpret_cast<intptr_t>(exported)));
  deref(made) = add_pool({CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE, 0}});
}

void cuMemPoolExportPointer(CUmemPoolPtrExportData* exported, CUdeviceptr address) {
  Allocation& allocation = allocation_at(address, {Kind::pooled});
  require(allocation.pool->properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE);
  deref(exported) = std::bit_cast<CUmemPoolPtrExportData>(export_allocation(allocation));
}

void cuMemPoolImportPointer(CUdeviceptr* opened, CUmemoryPool pool, CUmemPoolPtrExportData* exported) {
  require(opened != nullptr && forever<Pools>()[pool]->properties.handleTypes != CU_MEM_HANDLE_TYPE_NONE);
  *opened = import_allocation(std::bit_cast<CUipcMemHandle>(deref(exported)));
}

void cuDeviceGraphMemTrim(CUdevice ordinal) { device(ordinal); }

void cuDeviceGetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attribute, void* value) {
  deref(static_cast<uint64_t*>(value)) = pools_of(ordinal).of_graphs->attributes[as_pool_attribute(attribute)];
}

void cuDeviceSetGraphMemAttribute(CUdevice ordinal, CUgraphMem_attribute attribute, void* value) {
  require(attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
  require(deref(static_cast<uint64_t*>(value)) == 0);
  pools_of(ordinal).of_graphs->attributes[as_pool_attribute(attribute)] = 0;
}

}  // namespace api
}  // namespace cuwhy::cpu
