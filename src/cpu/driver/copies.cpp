// Copies and fills. Each is described as a 3D one, as a graph's node would be.
#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/driver/arrays.h"
#include "cpu/driver/memory.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

constexpr CUmemorytype host = CU_MEMORYTYPE_HOST, on_device = CU_MEMORYTYPE_DEVICE, either = CU_MEMORYTYPE_UNIFIED;

struct Side {
  CUmemorytype type;
  uint64_t address = 0;
  CUarray array = nullptr;
  size_t x = 0, y = 0, z = 0, pitch = 0, height = 0;
};

struct Box {
  char* first = nullptr;
  size_t row = 0, slice = 0;
  bool pageable = false;
  bool on_host = false;
};

using Size = std::array<size_t, 3>;

// a * b + c; the call fails if that wraps.
uint64_t scaled(uint64_t a, uint64_t b, uint64_t c) {
  require(!__builtin_mul_overflow(a, b, &a) && !__builtin_add_overflow(a, c, &a));
  return a;
}

Box locate(Side side, const Size& size) {
  const bool flat = size[1] == 1 && size[2] == 1 && side.y == 0 && side.z == 0;
  if (side.type == CU_MEMORYTYPE_ARRAY) {
    const std::shared_ptr<Array> array = forever<Arrays>()[side.array];
    const Image& image = array->image;
    require(side.x % array->format.bytes() == 0 && scaled(side.x, 1, size[0]) <= image.pitch);
    require(scaled(side.y, 1, size[1]) <= image.size[1] && scaled(side.z, 1, size[2]) <= image.size[2]);
    side.address = image.address;
    side.pitch = image.pitch;
    side.height = image.size[1];
  }
  require(flat || side.pitch >= size[0]);
  require((size[2] == 1 && side.z == 0) || side.height >= size[1]);
  Box box{.row = side.pitch, .slice = scaled(side.pitch, side.height, 0)};
  const uint64_t first = side.address + scaled(side.z, box.slice, scaled(side.y, box.row, side.x));
  const uint64_t span = scaled(size[2] - 1, box.slice, scaled(size[1] - 1, box.row, size[0]));
  const Allocation* const allocation = find_allocation(first);
  const bool may_be_host = side.type == host || side.type == either;
  box.pageable =
      may_be_host && allocation == nullptr && side.address != 0 && !forever<AddressSpace>().is_device_address(first);
  box.on_host = box.pageable || (allocation != nullptr && allocation->is_on_host());
  box.first = box.pageable ? reinterpret_cast<char*>(first) : device_bytes(first, span);
  return box;
}

uint64_t address_of(CUmemorytype type, const void* pointer, CUdeviceptr address) {
  require(type >= host && type <= either);
  return type == host ? reinterpret_cast<uint64_t>(pointer) : address;
}

Side source_of(const CUDA_MEMCPY3D& c) {
  return {c.srcMemoryType, address_of(c.srcMemoryType, c.srcHost, c.srcDevice),
          c.srcArray,      c.srcXInBytes,
          c.srcY,          c.srcZ,
          c.srcPitch,      c.srcHeight};
}

Side target_of(const CUDA_MEMCPY3D& c) {
  return {c.dstMemoryType, address_of(c.dstMemoryType, c.dstHost, c.dstDevice),
          c.dstArray,      c.dstXInBytes,
          c.dstY,          c.dstZ,
          c.dstPitch,      c.dstHeight};
}

CUDA_MEMCPY3D describe(const Side& to, const Side& from, const Size& size) {
  const auto pointer = [](const Side& side) {
    return side.type == host ? reinterpret_cast<void*>(side.address) : nullptr;
  };
  const auto address = [](const Side& side) { return side.type == host ? 0 : side.address; };
  return {from.x,     from.y,  from.z,      0,           from.type, pointer(from), address(from),
          from.array, nullptr, from.pitch,  from.height, to.x,      to.y,          to.z,
          0,          to.type, pointer(to), address(to), to.array,  nullptr,       to.pitch,
          to.height,  size[0], size[1],     size[2]};
}

void move_rows(const Box& to, const Box& from, const Size& size) {
  for (size_t z = 0; z < size[2]; ++z)
    for (size_t y = 0; y < size[1]; ++y)
      std::memmove(to.first + z * to.slice + y * to.row, from.first + z * from.slice + y * from.row, size[0]);
}

// A small pageable source is staged, as on a GPU, so that the host need not wait for the stream.
void run_copy(const CUDA_MEMCPY3D& copy, CUstream stream, Timing timing) {
  constexpr size_t staging_limit = 1 << 20;
  const bool captured = find_stream(stream)->capture != nullptr;
  const Size size{copy.WidthInBytes, copy.Height, copy.Depth};
  if (std::ranges::count(size, 0) != 0) return;
  Operation operation = copy_operation(copy);
  const Box to = locate(target_of(copy), size);
  const Box from = locate(source_of(copy), size);
  if (timing == Timing::asynchronous && !captured && from.pageable && !to.on_host &&
      size[0] * size[1] * size[2] <= staging_limit) {
    auto staged = std::make_shared<std::vector<char>>(size[0] * size[1] * size[2]);
    const Box stage{staged->data(), size[0], size[0] * size[1]};
    move_rows(stage, from, size);
    operation.pageable = false;
    operation.work = [=, keep = std::move(staged)] {
      move_rows(to, stage, size);
      return CUDA_SUCCESS;
    };
  }
  enqueue(stream, operation, timing);
}

Side at(const void* pointer) { return {host, reinterpret_cast<uint64_t>(pointer)}; }
Side at(CUdeviceptr address, CUmemorytype type = on_device) { return {type, address}; }
Side at(CUarray array, size_t offset) {
  const uint64_t pitch = forever<Arrays>()[array]->image.pitch;
  return {CU_MEMORYTYPE_ARRAY, 0, array, offset % pitch, offset / pitch};
}

void copy_now(const Side& to, const Side& from, size_t size) {
  run_copy(describe(to, from, {size, 1, 1}), nullptr, Timing::blocking);
}

void copy_later(const Side& to, const Side& from, size_t size, CUstream stream) {
  run_copy(describe(to, from, {size, 1, 1}), stream, Timing::asynchronous);
}

CUDA_MEMCPY3D deepened(const CUDA_MEMCPY2D& c) {
  return describe({c.dstMemoryType, address_of(c.dstMemoryType, c.dstHost, c.dstDevice), c.dstArray, c.dstXInBytes,
                   c.dstY, 0, c.dstPitch},
                  {c.srcMemoryType, address_of(c.srcMemoryType, c.srcHost, c.srcDevice), c.srcArray, c.srcXInBytes,
                   c.srcY, 0, c.srcPitch},
                  {c.WidthInBytes, c.Height, 1});
}

// The two differ only in the contexts, which take the place of reserved fields.
CUDA_MEMCPY3D without_contexts(const CUDA_MEMCPY3D_PEER& copy) { return std::bit_cast<CUDA_MEMCPY3D>(copy); }

// A fill of device memory never holds the host up; one of pinned or managed memory does, unless it is asked not to.
template <class T>
void fill(CUdeviceptr address, size_t pitch, T value, size_t width, size_t height, CUstream stream, Timing timing) {
  find_stream(stream);
  if (width == 0 || height == 0) return;
  const Allocation* const allocation = find_allocation(address);
  if (allocation != nullptr && !allocation->is_on_host() && allocation->kind != Allocation::Kind::managed)
    timing = Timing::asynchronous;
  enqueue(stream, set_operation({address, pitch, value, sizeof(T), width, height}), timing);
}

template <class T>
void fill_now(CUdeviceptr address, T value, size_t width, size_t pitch = 0, size_t height = 1) {
  fill(address, pitch, value, width, height, nullptr, Timing::blocking);
}

template <class T>
void fill_later(CUstream stream, CUdeviceptr address, T value, size_t width, size_t pitch = 0, size_t height = 1) {
  fill(address, pitch, value, width, height, stream, Timing::asynchronous);
}

}  // namespace

Operation copy_operation(const CUDA_MEMCPY3D& copy) {
  const Size size{copy.WidthInBytes, copy.Height, copy.Depth};
  require(std::ranges::count(size, 0) == 0);
  const Box to = locate(target_of(copy), size);
  const Box from = locate(source_of(copy), size);
  Operation operation{.pageable = to.pageable || from.pageable};
  operation.work = [=] {
    move_rows(to, from, size);
    return CUDA_SUCCESS;
  };
  operation.description.type = CU_GRAPH_NODE_TYPE_MEMCPY;
  operation.description.memcpy.copyParams = copy;
  return operation;
}

Operation set_operation(const CUDA_MEMSET_NODE_PARAMS& set) {
  const unsigned element = set.elementSize;
  require((element == 1 || element == 2 || element == 4) && set.dst % element == 0 && set.width != 0 &&
          set.height != 0);
  const Box box = locate({.type = on_device, .address = set.dst, .pitch = set.pitch},
                         {scaled(set.width, element, 0), set.height, 1});
  Operation operation;
  operation.work = [=] {
    for (size_t y = 0; y < set.height; ++y) {
      char* const row = box.first + y * box.row;
      if (element == 1) std::memset(row, static_cast<int>(set.value), set.width);
      if (element == 2) std::fill_n(reinterpret_cast<uint16_t*>(row), set.width, set.value);
      if (element == 4) std::fill_n(reinterpret_cast<uint32_t*>(row), set.width, set.value);
    }
    return CUDA_SUCCESS;
  };
  operation.description.type = CU_GRAPH_NODE_TYPE_MEMSET;
  operation.description.memset = {set.dst, set.pitch, set.value, element, set.width, set.height, nullptr};
  return operation;
}

namespace api {

void cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) { copy_now(at(to, either), at(from, either), size); }
void cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) { copy_now(at(to), at(from), size); }
void cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) { copy_now(at(to), at(from), size); }
void cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) { copy_now(at(to), at(from), size); }
void cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size) {
  copy_now(at(to), at(from), size);
}
void cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  copy_now(at(to, offset), at(from), size);
}
void cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  copy_now(at(to), at(from, offset), size);
}
void cuMemcpyHtoA_v2(CUarray to, size_t offset, const void* from, size_t size) {
  copy_now(at(to, offset), at(from), size);
}
void cuMemcpyAtoH_v2(void* to, CUarray from, size_t offset, size_t size) { copy_now(at(to), at(from, offset), size); }
void cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  copy_now(at(to, to_offset), at(from, from_offset), size);
}
void cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { run_copy(deepened(deref(copy)), nullptr, Timing::blocking); }
void cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) { run_copy(deepened(deref(copy)), nullptr, Timing::blocking); }
void cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { run_copy(deref(copy), nullptr, Timing::blocking); }
void cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
  run_copy(without_contexts(deref(copy)), nullptr, Timing::blocking);
}

void cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_later(at(to, either), at(from, either), size, stream);
}
void cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  copy_later(at(to), at(from), size, stream);
}
void cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_later(at(to), at(from), size, stream);
}
void cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  copy_later(at(to), at(from), size, stream);
}
void cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size, CUstream stream) {
  copy_later(at(to), at(from), size, stream);
}
void cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void* from, size_t size, CUstream stream) {
  copy_later(at(to, offset), at(from), size, stream);
}
void cuMemcpyAtoHAsync_v2(void* to, CUarray from, size_t offset, size_t size, CUstream stream) {
  copy_later(at(to), at(from, offset), size, stream);
}
void cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  run_copy(deepened(deref(copy)), stream, Timing::asynchronous);
}
void cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  run_copy(deref(copy), stream, Timing::asynchronous);
}
void cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  run_copy(without_contexts(deref(copy)), stream, Timing::asynchronous);
}

void cuMemsetD8_v2(CUdeviceptr to, uint8_t value, size_t count) { fill_now(to, value, count); }
void cuMemsetD16_v2(CUdeviceptr to, uint16_t value, size_t count) { fill_now(to, value, count); }
void cuMemsetD32_v2(CUdeviceptr to, uint32_t value, size_t count) { fill_now(to, value, count); }
void cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, uint8_t value, size_t width, size_t height) {
  fill_now(to, value, width, pitch, height);
}
void cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, uint16_t value, size_t width, size_t height) {
  fill_now(to, value, width, pitch, height);
}
void cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, uint32_t value, size_t width, size_t height) {
  fill_now(to, value, width, pitch, height);
}

void cuMemsetD8Async(CUdeviceptr to, uint8_t value, size_t count, CUstream stream) {
  fill_later(stream, to, value, count);
}
void cuMemsetD16Async(CUdeviceptr to, uint16_t value, size_t count, CUstream stream) {
  fill_later(stream, to, value, count);
}
void cuMemsetD32Async(CUdeviceptr to, uint32_t value, size_t count, CUstream stream) {
  fill_later(stream, to, value, count);
}
void cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, uint8_t value, size_t width, size_t height, CUstream stream) {
  fill_later(stream, to, value, width, pitch, height);
}
void cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, uint16_t value, size_t width, size_t height, CUstream stream) {
  fill_later(stream, to, value, width, pitch, height);
}
void cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, uint32_t value, size_t width, size_t height, CUstream stream) {
  fill_later(stream, to, value, width, pitch, height);
}

}  // namespace api
}  // namespace cuwhy::cpu
