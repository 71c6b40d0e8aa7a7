#include "checker/transfers.h"

#include <algorithm>
#include <bit>
#include <span>

#include "checker/allocations.h"
#include "checker/memory.h"

namespace cuwhy::checker {
namespace {

using Kind = Region::Kind;
using Triple = std::array<uint64_t, 3>;

Region region_of(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array, uint64_t pitch,
                 uint64_t height, const Triple& corner, const Triple& size) {
  if (type == CU_MEMORYTYPE_ARRAY)
    return {Kind::array, reinterpret_cast<uint64_t>(array), size[0], size[1], size[2], 0, 0, corner};
  const Kind kind = type == CU_MEMORYTYPE_HOST     ? Kind::host
                    : type == CU_MEMORYTYPE_DEVICE ? Kind::device
                                                   : Kind::either;
  const uint64_t start = kind == Kind::host ? reinterpret_cast<uint64_t>(host) : device;
  // The driver takes a pitch or a height of 0 for that of the copy.
  if (pitch == 0) pitch = size[0];
  if (height == 0) height = size[1];
  return {kind,          start + (corner[2] * height + corner[1]) * pitch + corner[0], size[0], size[1], size[2], pitch,
          pitch * height};
}

uint64_t element_bytes_of(const CUmemcpy3DOperand& operand) {
  if (operand.type != CU_MEMCPY_OPERAND_TYPE_ARRAY) return 1;
  const std::optional<ArrayShape> shape = shape_of_array(reinterpret_cast<uint64_t>(operand.op.array.array));
  return shape ? shape->element_bytes : 1;
}

bool is_on_device(const Region& region) {
  if (!region.is_memory()) return true;
  const AllocationRef owner = allocations().find(region.address);
  return owner ? !owner->is_seen_by_host() : !is_pageable(region);
}

}  // namespace

uint64_t Region::span() const {
  if (is_empty()) return 0;
  uint64_t down = 0, deep = 0, all = 0;
  const bool overflows = __builtin_mul_overflow(rows - 1, pitch, &down) ||
                         __builtin_mul_overflow(slices - 1, slice_pitch, &deep) ||
                         __builtin_add_overflow(down, deep, &all) || __builtin_add_overflow(all, row_bytes, &all);
  return overflows ? UINT64_MAX : all;
}

bool Transfer::host_waits() const {
  if (is_graph_node) return false;
  if (is_blocking) return !is_on_device(to) || !is_on_device(from);
  return kind == Kind::copy && (is_pageable(to) || (!is_on_device(to) && !is_on_device(from)));
}

bool is_pageable(const Region& region) {
  if (!region.is_memory() || region.kind == Kind::device) return false;
  const AllocationRef owner = allocations().find(region.address);
  if (owner && owner->state != Allocation::State::released) return false;
  return region.kind == Kind::host || !ask_driver_about(region.address);
}

uint64_t element_bytes(CUarray_format format, unsigned channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return uint64_t{2} * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return uint64_t{4} * channels;
    default: break;
  }
  if (format < CU_AD_FORMAT_UNORM_INT8X1 || format > CU_AD_FORMAT_SNORM_INT16X4) return 0;
  // They come in runs of X1, X2 and X4, of 8 bits and then of 16.
  const unsigned index = format - CU_AD_FORMAT_UNORM_INT8X1;
  return uint64_t{index / 3 % 2 + 1} << index % 3;
}

std::optional<ArrayShape> shape_of_array(uint64_t handle) {
  CUDA_ARRAY3D_DESCRIPTOR shape = {};
  if (handle == 0 || DRIVER(cuArray3DGetDescriptor_v2)(&shape, reinterpret_cast<CUarray>(handle)) != CUDA_SUCCESS)
    return std::nullopt;
  const uint64_t element = element_bytes(shape.Format, shape.NumChannels);
  if (element == 0) return std::nullopt;
  return ArrayShape{
      {shape.Width, std::max<uint64_t>(shape.Height, 1), std::max<uint64_t>(shape.Depth, 1)}, element, shape.Format};
}

Transfer transfer_of(const CUDA_MEMCPY2D& copy) {
  const Triple size = {copy.WidthInBytes, copy.Height, 1};
  return {.to = region_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstPitch, 0,
                          {copy.dstXInBytes, copy.dstY, 0}, size),
          .from = region_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcPitch, 0,
                            {copy.srcXInBytes, copy.srcY, 0}, size)};
}

Transfer transfer_of(const CUDA_MEMCPY3D& copy) {
  const Triple size = {copy.WidthInBytes, copy.Height, copy.Depth};
  return {.to = region_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstPitch,
                          copy.dstHeight, {copy.dstXInBytes, copy.dstY, copy.dstZ}, size),
          .from = region_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcPitch,
                            copy.srcHeight, {copy.srcXInBytes, copy.srcY, copy.srcZ}, size)};
}

// The two differ only in the contexts, which take the place of reserved fields.
Transfer transfer_of(const CUDA_MEMCPY3D_PEER& copy) { return transfer_of(std::bit_cast<CUDA_MEMCPY3D>(copy)); }

Transfer transfer_of(const CUDA_MEMCPY3D_BATCH_OP& copy) {
  const uint64_t element = element_bytes_of(copy.src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ? copy.src : copy.dst);
  const Triple size = {copy.extent.width * element, copy.extent.height, copy.extent.depth};
  const auto side = [&](const CUmemcpy3DOperand& operand) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
      const auto& [array, offset] = operand.op.array;
      return region_of(CU_MEMORYTYPE_ARRAY, nullptr, 0, array, 0, 0, {offset.x * element, offset.y, offset.z}, size);
    }
    const auto& memory = operand.op.ptr;
    return region_of(CU_MEMORYTYPE_UNIFIED, nullptr, memory.ptr, nullptr, memory.rowLength * element,
                     memory.layerHeight, {}, size);
  };
  return {.to = side(copy.dst), .from = side(copy.src)};
}

Transfer transfer_of(const CUDA_MEMSET_NODE_PARAMS& set) {
  return {Transfer::Kind::set,
          {Kind::device, set.dst, set.width * set.elementSize, set.height, 1, set.pitch},
          {},
          set.value};
}

Transfer stream_write(uint64_t address, uint64_t bytes) {
  return {Transfer::Kind::stream_write, {Kind::device, address, bytes}};
}

std::vector<Transfer> writes_among(const CUstreamBatchMemOpParams* operations, unsigned count) {
  std::vector<Transfer> writes;
  for (const CUstreamBatchMemOpParams& operation : std::span(operations, operations ? count : 0)) {
    if (operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
      writes.push_back(stream_write(operation.writeValue.address, 4));
    if (operation.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
      writes.push_back(stream_write(operation.writeValue.address, 8));
  }
  return writes;
}

}  // namespace cuwhy::checker
