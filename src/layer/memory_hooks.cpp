#include <algorithm>

#include "checker/memory.h"
#include "checker/quarantine.h"
#include "checker/streams.h"
#include "checker/texture_faults.h"
#include "checker/transfers.h"
#include "checker/written.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::allocate;
using checker::Allocation;
using checker::Freeing;
using facts::Memory;

template <Memory memory>
constexpr auto plain_allocation = [](auto real, auto* output, size_t size, auto... rest) {
  return allocate({.memory = memory, .size = size}, output, [&](Allocation& made, uint64_t padding) {
    const CUresult status = real(output, size + padding, rest...);
    if (status == CUDA_SUCCESS) made.address = word(*output);
    return status;
  });
};

// The stream is the last argument.
constexpr auto allocation_in_stream = [](auto real, CUdeviceptr* output, size_t size, auto... rest) {
  const bool captured = checker::is_capturing(real.stream(last_of(rest...)));
  return captured ? plain_allocation<Memory::graph>(real, output, size, rest...)
                  : plain_allocation<Memory::stream_ordered>(real, output, size, rest...);
};

constexpr auto pitched_allocation = [](auto real, CUdeviceptr* output, size_t* pitch, size_t row_bytes, size_t rows,
                                       unsigned element_bytes) {
  return allocate({.size = row_bytes * rows, .row_bytes = row_bytes}, output, [&](Allocation& made, uint64_t padding) {
    const CUresult status = real(output, pitch, row_bytes, rows + (padding != 0 ? 1 : 0), element_bytes);
    if (status != CUDA_SUCCESS) return status;
    made.address = *output;
    made.pitch = *pitch;
    made.size = *pitch * rows;
    if (padding != 0) made.padding = *pitch;
    return status;
  });
};

// For memory that is already at `address`.
template <Memory memory>
constexpr auto allocation_in_place = [](auto real, auto address, size_t size, auto... rest) {
  return allocate({.memory = memory, .address = word(address), .size = size}, nullptr,
                  [&](Allocation&, uint64_t) { return real(address, size, rest...); });
};

CUDA_ARRAY3D_DESCRIPTOR in_3d(const CUDA_ARRAY3D_DESCRIPTOR& shape) { return shape; }
CUDA_ARRAY3D_DESCRIPTOR in_3d(const CUDA_ARRAY_DESCRIPTOR& shape) {
  return {shape.Width, shape.Height, 0, shape.Format, shape.NumChannels};
}

constexpr auto array_allocation = [](auto real, auto* output, const auto* shape, auto... rest) {
  uint64_t size = shape ? shape->Width * std::max<size_t>(shape->Height, 1) *
                              checker::element_bytes(shape->Format, shape->NumChannels)
                        : 0;
  if constexpr (requires { shape->Depth; }) size *= shape ? std::max<size_t>(shape->Depth, 1) : 0;
  return allocate({.memory = Memory::array, .size = size}, output, [&](Allocation& made, uint64_t) {
    const CUresult status = real(output, shape, rest...);
    if (status == CUDA_SUCCESS) made.address = word(*output);
    if (status == CUDA_ERROR_INVALID_VALUE && shape) checker::explain_refused_array(in_3d(*shape));
    return status;
  });
};

template <Freeing how>
constexpr auto plain_free =
    [](auto real, auto address) { return checker::free_memory(how, word(address), [&] { return real(address); }); };

constexpr auto array_free = [](auto real, auto handle) {
  return checker::free_array(handle, [&] { return real(handle); });
};

constexpr auto import = [](auto real, CUdeviceptr* output, auto... rest) {
  const CUresult status = real(output, rest...);
  if (status == CUDA_SUCCESS && output) checker::adopt_as_driver_knows_it(*output);
  return status;
};

// The address is the last argument.
constexpr auto export_to_others = [](auto real, auto... args) {
  checker::assume_written(checker::allocations().find(last_of(args...)).get());
  return real(args...);
};

// What the program learns of free memory must not include what we hold back.
constexpr auto with_empty_quarantine = [](auto real, auto... args) {
  if (!checker::any_capture()) checker::empty_quarantine();
  return real(args...);
};

void hide_padding(CUdeviceptr address, size_t* size) {
  const checker::AllocationRef owner = size ? checker::allocations().find(address) : nullptr;
  if (owner && owner->is_live() && owner->padding != 0) *size = owner->size;
}

}  // namespace

HOOK(cuMemAlloc_v2, plain_allocation<Memory::device>)
HOOK(cuMemAllocManaged, plain_allocation<Memory::managed>)
HOOK(cuMemAllocHost_v2, plain_allocation<Memory::pinned>)
HOOK(cuMemHostAlloc, plain_allocation<Memory::pinned>)
HOOK(cuMemAllocPitch_v2, pitched_allocation)
HOOK_BOTH(cuMemAllocAsync, _ptsz, allocation_in_stream)
HOOK_BOTH(cuMemAllocFromPoolAsync, _ptsz, allocation_in_stream)
HOOK(cuMemHostRegister_v2, allocation_in_place<Memory::registered>)
HOOK(cuMemMap, allocation_in_place<Memory::virtual_mapping>)
HOOK(cuMemCreate, [](auto real, auto... args) { return checker::with_room([&] { return real(args...); }); })
HOOK(cuArrayCreate_v2, array_allocation)
HOOK(cuArray3DCreate_v2, array_allocation)
HOOK(cuMipmappedArrayCreate, array_allocation)

HOOK(cuMemFree_v2, plain_free<Freeing::device>)
HOOK(cuMemFreeHost, plain_free<Freeing::host>)
HOOK(cuMemHostUnregister, plain_free<Freeing::unregister>)
HOOK(cuArrayDestroy, array_free)
HOOK(cuMipmappedArrayDestroy, array_free)
HOOK_BOTH(cuMemFreeAsync, _ptsz, [](auto real, CUdeviceptr address, CUstream stream) {
  return checker::free_in_stream(address, real.stream(stream), [&] { return real(address, stream); });
})
HOOK(cuMemUnmap, [](auto real, CUdeviceptr address, size_t size) {
  checker::note_all_ends();
  const CUresult status = real(address, size);
  if (status == CUDA_SUCCESS) checker::allocations().unmap(address, size, checker::this_call());
  return status;
})

HOOK(cuIpcGetMemHandle, export_to_others)
HOOK(cuMemPoolExportPointer, export_to_others)
// MPI and GPUDirect set this attribute before a network card or a disk writes the memory.
HOOK(cuPointerSetAttribute, export_to_others)
HOOK(cuMemGetHandleForAddressRange, [](auto real, void* handle, CUdeviceptr address, auto... rest) {
  checker::assume_written(checker::allocations().find(address).get());
  return real(handle, address, rest...);
})

HOOK(cuIpcOpenMemHandle_v2, import)
HOOK(cuMemPoolImportPointer, import)
HOOK(cuGraphicsResourceGetMappedPointer_v2, import)
HOOK(cuExternalMemoryGetMappedBuffer, import)
HOOK(cuIpcCloseMemHandle, [](auto real, CUdeviceptr address) {
  const CUresult status = real(address);
  // A handle that was opened twice stays mapped until it is closed twice.
  if (status == CUDA_SUCCESS && !checker::ask_driver_about(address)) checker::allocations().remove(address);
  return status;
})

HOOK(cuMemGetInfo_v2, with_empty_quarantine)
HOOK(cuMemPoolGetAttribute, with_empty_quarantine)
HOOK(cuMemPoolTrimTo, with_empty_quarantine)
HOOK(cuMemPoolDestroy, with_empty_quarantine)
HOOK(cuMemGetAddressRange_v2, [](auto real, CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  checker::release_from_quarantine(address);
  const CUresult status = real(start, size, address);
  hide_padding(address, size);
  return status;
})
HOOK(cuPointerGetAttribute, [](auto real, void* answer, CUpointer_attribute attribute, CUdeviceptr address) {
  checker::release_from_quarantine(address);
  const CUresult status = real(answer, attribute, address);
  if (status == CUDA_SUCCESS && attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
    hide_padding(address, static_cast<size_t*>(answer));
  return status;
})
HOOK(cuPointerGetAttributes,
     [](auto real, unsigned count, CUpointer_attribute* attributes, void** answers, CUdeviceptr address) {
       checker::release_from_quarantine(address);
       const CUresult status = real(count, attributes, answers, address);
       for (unsigned index = 0; status == CUDA_SUCCESS && index < count; index++)
         if (attributes[index] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
           hide_padding(address, static_cast<size_t*>(answers[index]));
       return status;
     })

}  // namespace cuwhy::layer
