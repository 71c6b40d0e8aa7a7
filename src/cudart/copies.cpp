#include <algorithm>
#include <optional>

#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

// Empty for a call that waits.
using Queue = std::optional<cudaStream_t>;

struct Direction {
  CUmemorytype from, to;
};

Direction direction_of(cudaMemcpyKind kind) {
  constexpr CUmemorytype host = CU_MEMORYTYPE_HOST, device = CU_MEMORYTYPE_DEVICE, any = CU_MEMORYTYPE_UNIFIED;
  constexpr std::array<Direction, 5> directions{
      {{host, host}, {host, device}, {device, host}, {device, device}, {any, any}}};
  require(kind < directions.size(), cudaErrorInvalidMemcpyDirection);
  return directions[kind];
}

void copy(void* to, const void* from, size_t size, cudaMemcpyKind kind, Queue queue = {}) {
  direction_of(kind);
  current_context();
  if (size == 0) return;
  switch (kind) {
    case cudaMemcpyHostToDevice:
      return queue ? CU(cuMemcpyHtoDAsync, to, from, size, *queue) : CU(cuMemcpyHtoD, to, from, size);
    case cudaMemcpyDeviceToHost:
      return queue ? CU(cuMemcpyDtoHAsync, to, from, size, *queue) : CU(cuMemcpyDtoH, to, from, size);
    case cudaMemcpyDeviceToDevice:
      return queue ? CU(cuMemcpyDtoDAsync, to, from, size, *queue) : CU(cuMemcpyDtoD, to, from, size);
    default: return queue ? CU(cuMemcpyAsync, to, from, size, *queue) : CU(cuMemcpy, to, from, size);
  }
}

// One side of a copy. `x` counts bytes.
struct Side {
  const void* pointer = nullptr;
  size_t pitch = 0, height = 0;
  cudaArray_const_t array = nullptr;
  size_t x = 0, y = 0, z = 0;
};

Side in_array(cudaArray_const_t array, size_t x, size_t y) {
  require(array != nullptr, cudaErrorInvalidResourceHandle);
  return {.array = array, .x = x, .y = y};
}

CUmemorytype type_of(const Side& side, CUmemorytype type, const cudaExtent& size) {
  require(side.array == nullptr || type != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
  require(side.array != nullptr || side.pitch >= size.width || (size.height <= 1 && size.depth <= 1),
          cudaErrorInvalidPitchValue);
  return side.array != nullptr ? CU_MEMORYTYPE_ARRAY : type;
}

CUDA_MEMCPY3D describe(const Side& to, const Side& from, const cudaExtent& size, cudaMemcpyKind kind) {
  const Direction direction = direction_of(kind);
  return {from.x,
          from.y,
          from.z,
          0,
          type_of(from, direction.from, size),
          from.pointer,
          as<CUdeviceptr>(from.pointer),
          as<CUarray>(from.array),
          nullptr,
          from.pitch,
          from.height,
          to.x,
          to.y,
          to.z,
          0,
          type_of(to, direction.to, size),
          as<void*>(to.pointer),
          as<CUdeviceptr>(to.pointer),
          as<CUarray>(to.array),
          nullptr,
          to.pitch,
          to.height,
          size.width,
          size.height,
          size.depth};
}

void copy_box(const CUDA_MEMCPY3D& box, Queue queue = {}) {
  current_context();
  if (box.WidthInBytes == 0 || box.Height == 0 || box.Depth == 0) return;
  return queue ? CU(cuMemcpy3DAsync, &box, *queue) : CU(cuMemcpy3D, &box);
}

void copy_rows(const Side& to, const Side& from, size_t width, size_t height, cudaMemcpyKind kind, Queue queue = {}) {
  copy_box(describe(to, from, {width, height, 1}, kind), queue);
}

// The old copies treat an array's rows as one run of bytes.
void copy_run(Side to, Side from, size_t size, cudaMemcpyKind kind, Queue queue = {}) {
  Side& rows = to.array != nullptr ? to : from;
  Side& linear = to.array != nullptr ? from : to;
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CU(cuArray3DGetDescriptor, &shape, rows.array);
  linear.pitch = shape.Width * element_size(rows.array);
  require(rows.x < linear.pitch);
  while (size != 0) {
    const size_t width = std::min(size, linear.pitch - rows.x);
    const size_t height = width == linear.pitch ? size / width : 1;
    copy_rows(to, from, width, height, kind, queue);
    linear.pointer = static_cast<const char*>(linear.pointer) + width * height;
    size -= width * height;
    rows.x = 0;
    rows.y += height;
  }
}

cudaMemcpy3DParms without_devices(const cudaMemcpy3DPeerParms& c) {
  return {c.srcArray, c.srcPos, c.srcPtr, c.dstArray, c.dstPos, c.dstPtr, c.extent, cudaMemcpyDeviceToDevice};
}

void* symbol_as_target(const void* symbol, size_t offset, size_t size, cudaMemcpyKind kind) {
  require(direction_of(kind).to != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
  return symbol_address(symbol, offset, size);
}

void* symbol_as_source(const void* symbol, size_t offset, size_t size, cudaMemcpyKind kind) {
  require(direction_of(kind).from != CU_MEMORYTYPE_HOST, cudaErrorInvalidMemcpyDirection);
  return symbol_address(symbol, offset, size);
}

}  // namespace

// Where an array takes part, the width counts its elements.
CUDA_MEMCPY3D translated(const cudaMemcpy3DParms& c) {
  const auto side = [](cudaArray_t array, const cudaPitchedPtr& memory, const cudaPos& at) {
    require((array == nullptr) != (memory.ptr == nullptr));
    return Side{memory.ptr, memory.pitch, memory.ysize, array, at.x * element_size(array), at.y, at.z};
  };
  const size_t width = c.extent.width * element_size(c.srcArray != nullptr ? c.srcArray : c.dstArray);
  return describe(side(c.dstArray, c.dstPtr, c.dstPos), side(c.srcArray, c.srcPtr, c.srcPos),
                  {width, c.extent.height, c.extent.depth}, c.kind);
}

CUDA_MEMCPY3D linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return describe({to}, {from}, {size, 1, 1}, kind);
}

CUDA_MEMCPY3D copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  return linear_copy(symbol_as_target(symbol, offset, size, kind), from, size, kind);
}

CUDA_MEMCPY3D copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  return linear_copy(to, symbol_as_source(symbol, offset, size, kind), size, kind);
}

namespace api {

void cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) { copy(to, from, size, kind); }
void cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
  copy(to, from, size, kind, stream);
}
void cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  CU(cuMemcpyPeer, to, primary_context(to_device), from, primary_context(from_device), size);
}
void cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size, cudaStream_t stream) {
  CU(cuMemcpyPeerAsync, to, primary_context(to_device), from, primary_context(from_device), size, stream);
}

void cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind) {
  copy(symbol_as_target(symbol, offset, size, kind), from, size, kind);
}
void cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind,
                             cudaStream_t stream) {
  copy(symbol_as_target(symbol, offset, size, kind), from, size, kind, stream);
}
void cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  copy(to, symbol_as_source(symbol, offset, size, kind), size, kind);
}
void cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
                               cudaStream_t stream) {
  copy(to, symbol_as_source(symbol, offset, size, kind), size, kind, stream);
}

void cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                  cudaMemcpyKind kind) {
  copy_rows({to, to_pitch}, {from, from_pitch}, width, height, kind);
}
void cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                       cudaMemcpyKind kind, cudaStream_t stream) {
  copy_rows({to, to_pitch}, {from, from_pitch}, width, height, kind, stream);
}
void cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  copy_rows(in_array(to, x, y), {from, pitch}, width, height, kind);
}
void cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  copy_rows(in_array(to, x, y), {from, pitch}, width, height, kind, stream);
}
void cudaMemcpy2DFromArray(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                           size_t height, cudaMemcpyKind kind) {
  copy_rows({to, pitch}, in_array(from, x, y), width, height, kind);
}
void cudaMemcpy2DFromArrayAsync(void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
                                size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  copy_rows({to, pitch}, in_array(from, x, y), width, height, kind, stream);
}
void cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from, size_t from_x,
                              size_t from_y, size_t width, size_t height, cudaMemcpyKind kind) {
  copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind);
}

void cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void* from, size_t size, cudaMemcpyKind kind) {
  copy_run(in_array(to, x, y), {from}, size, kind);
}
void cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  copy_run(in_array(to, x, y), {from}, size, kind, stream);
}
void cudaMemcpyFromArray(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size, cudaMemcpyKind kind) {
  copy_run({to}, in_array(from, x, y), size, kind);
}
void cudaMemcpyFromArrayAsync(void* to, cudaArray_const_t from, size_t x, size_t y, size_t size, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  copy_run({to}, in_array(from, x, y), size, kind, stream);
}

void cudaMemcpy3D(const cudaMemcpy3DParms* box) { copy_box(translated(deref(box))); }
void cudaMemcpy3DAsync(const cudaMemcpy3DParms* box, cudaStream_t stream) { copy_box(translated(deref(box)), stream); }
void cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* box) { copy_box(translated(without_devices(deref(box)))); }
void cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* box, cudaStream_t stream) {
  copy_box(translated(without_devices(deref(box))), stream);
}

}  // namespace api
}  // namespace cuwhy::cudart
