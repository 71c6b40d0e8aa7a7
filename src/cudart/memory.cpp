#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

// The runtime, unlike the driver, answers a request for nothing with a null pointer.
bool is_wanted(void** made, size_t size) {
  current_context();
  require(made != nullptr);
  if (size == 0) *made = nullptr;
  return size != 0;
}

void allocate_pitched(void** made, size_t* pitch, size_t width, size_t height) {
  deref(pitch) = 0;
  if (is_wanted(made, height == 0 ? 0 : width)) CU(cuMemAllocPitch, made, pitch, width, height, 4);
}

template <class Fill>
void fill_slices(const cudaPitchedPtr& to, const cudaExtent& extent, Fill fill) {
  require(extent.depth <= 1 || extent.height <= to.ysize);
  for (size_t slice = 0; slice < extent.depth; ++slice) fill(static_cast<char*>(to.ptr) + slice * to.pitch * to.ysize);
}

}  // namespace

namespace api {

void cudaMalloc(void** made, size_t size) {
  if (is_wanted(made, size)) CU(cuMemAlloc, made, size);
}

void cudaMallocManaged(void** made, size_t size, unsigned flags) {
  if (is_wanted(made, size)) CU(cuMemAllocManaged, made, size, flags);
}

void cudaMallocHost(void** made, size_t size) { CU(cuMemHostAlloc, made, size, 0); }

void cudaMallocPitch(void** made, size_t* pitch, size_t width, size_t height) {
  allocate_pitched(made, pitch, width, height);
}

void cudaMalloc3D(cudaPitchedPtr* made, cudaExtent extent) {
  deref(made) = {nullptr, 0, extent.width, extent.height};
  allocate_pitched(&made->ptr, &made->pitch, extent.width, extent.height * extent.depth);
}

void cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  fill_slices(to, extent, [&](char* slice) { CU(cuMemsetD2D8, slice, to.pitch, value, extent.width, extent.height); });
}

void cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  fill_slices(to, extent,
              [&](char* slice) { CU(cuMemsetD2D8Async, slice, to.pitch, value, extent.width, extent.height, stream); });
}

void cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  unsigned managed = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                   CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
  cudaPointerAttributes& to = deref(attributes);
  std::array<void*, asked.size()> answers{&to.type, &to.device, &to.devicePointer, &to.hostPointer, &managed};
  CU(cuPointerGetAttributes, asked.size(), asked.data(), answers.data(), pointer);
  if (managed != 0) to.type = cudaMemoryTypeManaged;
}

}  // namespace api
}  // namespace cuwhy::cudart
