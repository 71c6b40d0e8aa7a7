// Memory that is mapped from files: the virtual-memory API, and allocations that other processes open.
#include <algorithm>
#include <cstring>

#include "cpu/driver/memory.h"
#include "cpu/driver/shared_file.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {

struct PhysicalMemory {
  PhysicalMemory(SharedFile from, const CUmemAllocationProp& described, uint64_t cost)
      : file(std::move(from)), properties(described), charged(cost) {
    if (charged != 0) charge(properties.location.id, charged);
  }
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;
  ~PhysicalMemory() {
    if (charged != 0) forever<Driver>().devices[properties.location.id].used_bytes -= charged;
  }

  SharedFile file;
  CUmemAllocationProp properties;
  uint64_t charged;
  uint32_t references = 0;
};

namespace {

using Kind = Allocation::Kind;
using Physicals = Handles<PhysicalMemory, CUmemGenericAllocationHandle, CUDA_ERROR_INVALID_VALUE>;
struct Reservations : std::map<uint64_t, uint64_t> {};

constexpr uint64_t page_size = AddressSpace::page_size;

CUmemGenericAllocationHandle retain(const std::shared_ptr<PhysicalMemory>& physical) {
  ++physical->references;
  return forever<Physicals>().add(physical);
}

// The mappings that make up exactly this range.
std::vector<Allocation*> mappings(CUdeviceptr address, size_t size) {
  driver();
  std::vector<Allocation*> found;
  uint64_t covered = 0;
  for (; covered < size; covered += found.back()->size)
    found.push_back(&allocation_at(address + covered, {Kind::mapped}));
  require(covered == size && size != 0);
  return found;
}

struct ExportedMemory {
  SharedFile::Name file;
  uint64_t offset = 0, size = 0;
};

// Moves the pages of an allocation into a file, in place. Its neighbours in those pages go with it.
std::shared_ptr<PhysicalMemory> move_to_file(const Allocation& allocation) {
  const uint64_t first = allocation.address / page_size * page_size;
  const uint64_t size = round_up(allocation.address + allocation.size, page_size) - first;
  auto& all = forever<Allocations>();
  for (auto other = all.lower_bound(first); other != all.end() && other->first < first + size; ++other) {
    if (!other->second.physical) continue;
    if (size != page_size || other->second.physical->file.size() != size)
      unsupported("sharing two allocations of which one crosses the end of a page");
    return other->second.physical;
  }
  auto physical = std::make_shared<PhysicalMemory>(SharedFile::create(size), CUmemAllocationProp{}, 0);
  auto& space = forever<AddressSpace>();
  for (uint64_t done = 0; done < size; done += page_size) {
    const ssize_t written = write(physical->file.descriptor(), space.backing(first + done), page_size);
    require(written == page_size, CUDA_ERROR_OUT_OF_MEMORY);
  }
  space.map(first, size, physical->file.descriptor(), 0);
  return physical;
}

}  // namespace

CUipcMemHandle export_allocation(Allocation& allocation) {
  synchronize(*current_context());
  if (!allocation.physical) allocation.physical = move_to_file(allocation);
  const ExportedMemory exported{allocation.physical->file.name(), allocation.address % page_size, allocation.size};
  CUipcMemHandle handle{};
  std::memcpy(&handle, &exported, sizeof exported);
  return handle;
}

uint64_t import_allocation(const CUipcMemHandle& handle) {
  const std::shared_ptr<Context> context = current_context();
  ExportedMemory exported;
  std::memcpy(static_cast<void*>(&exported), &handle, sizeof exported);
  require(exported.file.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  const SharedFile file = SharedFile::open(exported.file);
  require(exported.offset < page_size && exported.size <= file.size() &&
          exported.offset + exported.size <= file.size());
  auto& space = forever<AddressSpace>();
  const uint64_t first = space.allocate(AddressSpace::Area::device, file.size());
  space.map(first, file.size(), file.descriptor(), 0);
  return record({Kind::imported, first + exported.offset, exported.size, context.get(), context->device}).address;
}

namespace api {

void cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                   CUmemAllocationGranularity_flags) {
  require(properties != nullptr);
  deref(granularity) = page_size;
}

void cuMemAddressReserve(CUdeviceptr* made, size_t size, size_t alignment, CUdeviceptr wanted,
                         unsigned long long flags) {
  driver();
  require(made != nullptr && size != 0 && size % page_size == 0 && (alignment & (alignment - 1)) == 0 && flags == 0);
  *made = forever<AddressSpace>().reserve(size, alignment, wanted);
  forever<Reservations>()[*made] = size;
}

void cuMemAddressFree(CUdeviceptr address, size_t size) {
  auto& reservations = forever<Reservations>();
  require(reservations.contains(address) && reservations[address] == size);
  require(forever<Allocations>().lower_bound(address) == forever<Allocations>().lower_bound(address + size));
  reservations.erase(address);
  forever<AddressSpace>().unreserve(address);
}

void cuMemCreate(CUmemGenericAllocationHandle* made, size_t size, const CUmemAllocationProp* properties,
                 unsigned long long flags) {
  require(made != nullptr && size != 0 && size % page_size == 0 && flags == 0);
  require(deref(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) unsupported("`cuMemCreate` of host memory");
  auto physical = std::make_shared<PhysicalMemory>(SharedFile::create(size), *properties, size);

  *made = retain(physical);
}

void cuMemRelease(CUmemGenericAllocationHandle handle) {
  if (--forever<Physicals>()[handle]->references == 0) forever<Physicals>().remove(handle);
}

void cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* pointer) {
  const Allocation& mapping = deref(find_allocation(reinterpret_cast<uint64_t>(pointer)));
  require(mapping.kind == Kind::mapped);
  deref(handle) = retain(mapping.physical);
}

void cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  deref(properties) = forever<Physicals>()[handle]->properties;
}

void cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
              unsigned long long) {
  const std::shared_ptr<PhysicalMemory> physical = forever<Physicals>()[handle];
  require(address % page_size == 0 && size % page_size == 0 && size != 0);
  require(offset == 0 && size <= physical->file.size(), CUDA_ERROR_NOT_SUPPORTED);
  const auto& reservations = forever<Reservations>();
  for (uint64_t page = address; page < address + size; page += page_size) {
    const auto after = reservations.upper_bound(page);
    require(after != reservations.begin() && page - std::prev(after)->first < std::prev(after)->second);
    require(find_allocation(page) == nullptr);
  }
  forever<AddressSpace>().map(address, size, physical->file.descriptor(), 0);
  record({.kind = Kind::mapped,
          .address = address,
          .size = size,
          .device = physical->properties.location.id,
          .physical = physical});
}

void cuMemUnmap(CUdeviceptr address, size_t size) {
  mappings(address, size);
  if (const std::shared_ptr<Context> context = current_context_if_any())
    wait_until([&] { return context->busy_streams.empty(); });
  for (const Allocation* mapping : mappings(address, size)) forget(*mapping);
  forever<AddressSpace>().unmap(address, size);
}

// All devices share one table of pages, so a page allows whatever any of them may do.
void cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* rules, size_t count) {
  for (Allocation* mapping : mappings(address, size)) {
    for (const CUmemAccessDesc& rule : std::span(&deref(rules), count)) {
      device(rule.location.id);
      const unsigned shift = 2 * rule.location.id;
      mapping->flags = (mapping->flags & ~(unsigned{read_write} << shift)) | (rule.flags & unsigned{read_write})
                                                                                 << shift;
    }
    unsigned any = 0;
    for (unsigned flags = mapping->flags; flags != 0; flags >>= 2) any |= flags & read_write;
    forever<AddressSpace>().protect(mapping->address, mapping->size, static_cast<Access>(any));
  }
}

void cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  device(deref(location).id);
  deref(flags) = deref(find_allocation(address)).flags >> 2 * location->id & read_write;
}

void cuMemExportToShareableHandle(void* exported, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                  unsigned long long) {
  const std::shared_ptr<PhysicalMemory> physical = forever<Physicals>()[handle];
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && (physical->properties.requestedHandleTypes & type) != 0);
  deref(static_cast<int*>(exported)) = dup(physical->file.descriptor());
}

void cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* made, void* exported,
                                    CUmemAllocationHandleType type) {
  driver();
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  const auto descriptor = static_cast<int>(reinterpret_cast<intptr_t>(exported));
  deref(made) = retain(std::make_shared<PhysicalMemory>(SharedFile::copy_of(descriptor), properties, 0));
}

void cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  current_context();
  Allocation& allocation = deref(find_allocation(address));
  require(allocation.kind == Kind::device);
  deref(handle) = export_allocation(allocation);
}

void cuIpcOpenMemHandle_v2(CUdeviceptr* opened, CUipcMemHandle handle, unsigned) {
  require(opened != nullptr);
  *opened = import_allocation(handle);
}

void cuIpcCloseMemHandle(CUdeviceptr address) {
  synchronize(*current_context());
  release(allocation_at(address, {Kind::imported}).address);
}

}  // namespace api
}  // namespace cuwhy::cpu
