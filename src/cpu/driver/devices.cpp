// What the devices say of themselves. Sizes and limits are those of the imitated GPU; clocks, buses and caches, which
// no result depends on, are an H100's.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "cpu/driver/driver.h"

namespace cuwhy::cpu {
namespace {

#define A(name) CU_DEVICE_ATTRIBUTE_##name

// clang-format off
constexpr auto fixed_attributes = std::to_array<std::pair<CUdevice_attribute, int>>({
    {A(MAX_THREADS_PER_BLOCK), 1024}, {A(MAX_BLOCK_DIM_X), 1024}, {A(MAX_BLOCK_DIM_Y), 1024}, {A(MAX_BLOCK_DIM_Z), 64},
    {A(MAX_GRID_DIM_X), INT32_MAX}, {A(MAX_GRID_DIM_Y), 65535}, {A(MAX_GRID_DIM_Z), 65535}, {A(WARP_SIZE), 32},
    {A(MAX_SHARED_MEMORY_PER_BLOCK), 49152}, {A(TOTAL_CONSTANT_MEMORY), 65536}, {A(MAX_PITCH), INT32_MAX},
    {A(MAX_REGISTERS_PER_MULTIPROCESSOR), 65536}, {A(TEXTURE_ALIGNMENT), 512}, {A(TEXTURE_PITCH_ALIGNMENT), 32},
    {A(SURFACE_ALIGNMENT), 512},

    {A(CLOCK_RATE), 1980000}, {A(MEMORY_CLOCK_RATE), 2619000}, {A(GLOBAL_MEMORY_BUS_WIDTH), 5120},
    {A(L2_CACHE_SIZE), 52428800}, {A(ASYNC_ENGINE_COUNT), 3}, {A(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO), 2},
    {A(NUMA_ID), -1},

    {A(MAXIMUM_TEXTURE1D_WIDTH), 131072}, {A(MAXIMUM_TEXTURE1D_LINEAR_WIDTH), 1 << 28},
    {A(MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH), 32768},
    {A(MAXIMUM_TEXTURE1D_LAYERED_WIDTH), 32768}, {A(MAXIMUM_TEXTURE1D_LAYERED_LAYERS), 2048},
    {A(MAXIMUM_TEXTURE2D_WIDTH), 131072}, {A(MAXIMUM_TEXTURE2D_HEIGHT), 65536},
    {A(MAXIMUM_TEXTURE2D_LINEAR_WIDTH), 131072}, {A(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT), 65000},
    {A(MAXIMUM_TEXTURE2D_LINEAR_PITCH), 2097120},
    {A(MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH), 32768}, {A(MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT), 32768},
    {A(MAXIMUM_TEXTURE2D_GATHER_WIDTH), 32768}, {A(MAXIMUM_TEXTURE2D_GATHER_HEIGHT), 32768},
    {A(MAXIMUM_TEXTURE2D_LAYERED_WIDTH), 32768}, {A(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT), 32768},
    {A(MAXIMUM_TEXTURE2D_LAYERED_LAYERS), 2048},
    {A(MAXIMUM_TEXTURE3D_WIDTH), 16384}, {A(MAXIMUM_TEXTURE3D_HEIGHT), 16384}, {A(MAXIMUM_TEXTURE3D_DEPTH), 16384},
    {A(MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE), 8192}, {A(MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE), 8192},
    {A(MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE), 32768}, {A(MAXIMUM_TEXTURECUBEMAP_WIDTH), 32768},
    {A(MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH), 32768}, {A(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS), 2046},
    {A(MAXIMUM_SURFACE1D_WIDTH), 32768}, {A(MAXIMUM_SURFACE2D_WIDTH), 131072}, {A(MAXIMUM_SURFACE2D_HEIGHT), 65536},
    {A(MAXIMUM_SURFACE3D_WIDTH), 16384}, {A(MAXIMUM_SURFACE3D_HEIGHT), 16384}, {A(MAXIMUM_SURFACE3D_DEPTH), 16384},
    {A(MAXIMUM_SURFACE1D_LAYERED_WIDTH), 32768}, {A(MAXIMUM_SURFACE1D_LAYERED_LAYERS), 2048},
    {A(MAXIMUM_SURFACE2D_LAYERED_WIDTH), 32768}, {A(MAXIMUM_SURFACE2D_LAYERED_HEIGHT), 32768},
    {A(MAXIMUM_SURFACE2D_LAYERED_LAYERS), 2048}, {A(MAXIMUM_SURFACECUBEMAP_WIDTH), 32768},
    {A(MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH), 32768}, {A(MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS), 2046},
});

// Any other feature is absent.
constexpr std::array features{
    A(GPU_OVERLAP), A(CAN_MAP_HOST_MEMORY), A(CONCURRENT_KERNELS), A(UNIFIED_ADDRESSING), A(CAN_TEX2D_GATHER),
    A(STREAM_PRIORITIES_SUPPORTED), A(GLOBAL_L1_CACHE_SUPPORTED), A(LOCAL_L1_CACHE_SUPPORTED), A(MANAGED_MEMORY),
    A(COMPUTE_PREEMPTION_SUPPORTED), A(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM), A(COOPERATIVE_LAUNCH),
    A(HOST_REGISTER_SUPPORTED), A(READ_ONLY_HOST_REGISTER_SUPPORTED), A(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
    A(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED), A(MEMORY_POOLS_SUPPORTED), A(MEMPOOL_SUPPORTED_HANDLE_TYPES),
    A(CAN_USE_64_BIT_STREAM_MEM_OPS), A(CAN_USE_STREAM_WAIT_VALUE_NOR), A(IPC_EVENT_SUPPORTED),
};
// clang-format on

std::string bus_id(CUdevice ordinal) {
  return fmt::format("0000:{:02X}:00.0", device_attribute(A(PCI_BUS_ID), ordinal));
}

void copy_text(char* to, int room, std::string_view text) {
  require(to != nullptr && room > 0);
  to[text.copy(to, room - 1)] = '\0';
}

}  // namespace

Device& device(CUdevice ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(driver().devices), CUDA_ERROR_INVALID_DEVICE);
  return driver().devices[ordinal];
}

int device_attribute(CUdevice_attribute attribute, CUdevice ordinal) {
  device(ordinal);
  const target::Gpu& gpu = driver().gpu;
  switch (attribute) {
    case A(COMPUTE_CAPABILITY_MAJOR): return gpu.sm / 10;
    case A(COMPUTE_CAPABILITY_MINOR): return gpu.sm % 10;
    case A(MULTIPROCESSOR_COUNT): return gpu.multiprocessors;
    case A(MAX_THREADS_PER_MULTIPROCESSOR): return gpu.threads_per_sm;
    case A(MAX_BLOCKS_PER_MULTIPROCESSOR): return gpu.blocks_per_sm;
    case A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR): return gpu.shared_bytes_per_sm;
    case A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN): return gpu.shared_bytes_per_block;
    case A(MAX_REGISTERS_PER_BLOCK): return gpu.registers_per_block;
    case A(INTEGRATED): return gpu.tegra;
    case A(CONCURRENT_MANAGED_ACCESS): return !gpu.tegra;
    case A(RESERVED_SHARED_MEMORY_PER_BLOCK): return gpu.sm >= 80 ? 1024 : 0;
    case A(MAX_PERSISTING_L2_CACHE_SIZE): return gpu.sm >= 80 ? 32768000 : 0;
    case A(MAX_ACCESS_POLICY_WINDOW_SIZE): return gpu.sm >= 80 ? 134217728 : 0;
    case A(GENERIC_COMPRESSION_SUPPORTED): return gpu.sm >= 80;
    case A(CLUSTER_LAUNCH): return gpu.sm >= 90;
    case A(MEM_SYNC_DOMAIN_COUNT): return gpu.sm >= 90 ? 4 : 1;
    case A(PCI_BUS_ID): return ordinal + 1;
    default: require(attribute > 0 && attribute < A(MAX));
  }
  const auto* const fixed = std::ranges::find(fixed_attributes, attribute, &std::pair<CUdevice_attribute, int>::first);
  return fixed != fixed_attributes.end() ? fixed->second : static_cast<int>(std::ranges::count(features, attribute));
}

namespace api {

void cuDeviceGet(CUdevice* found, int ordinal) {
  device(ordinal);
  deref(found) = ordinal;
}

void cuDeviceGetCount(int* count) { deref(count) = std::ssize(driver().devices); }

void cuDeviceGetName(char* name, int room, CUdevice ordinal) {
  device(ordinal);
  copy_text(name, room, driver().gpu.product);
}

void cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice ordinal) {
  device(ordinal);
  copy_text(deref(uuid).bytes, sizeof uuid->bytes, fmt::format("cuwhy-cpu-{:05}", ordinal));
}

void cuDeviceTotalMem_v2(size_t* bytes, CUdevice ordinal) {
  device(ordinal);
  deref(bytes) = driver().gpu.memory_bytes;
}

void cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
  deref(value) = device_attribute(attribute, ordinal);
}

void cuDeviceComputeCapability(int* major, int* minor, CUdevice ordinal) {
  deref(major) = device_attribute(A(COMPUTE_CAPABILITY_MAJOR), ordinal);
  deref(minor) = device_attribute(A(COMPUTE_CAPABILITY_MINOR), ordinal);
}

void cuDeviceGetTexture1DLinearMaxWidth(size_t* width, CUarray_format, unsigned, CUdevice ordinal) {
  deref(width) = device_attribute(A(MAXIMUM_TEXTURE1D_LINEAR_WIDTH), ordinal);
}

void cuDeviceGetPCIBusId(char* text, int room, CUdevice ordinal) { copy_text(text, room, bus_id(ordinal)); }

void cuDeviceGetByPCIBusId(CUdevice* found, const char* text) {
  require(text != nullptr);
  CUdevice ordinal = 0;
  while (strcasecmp(bus_id(ordinal).c_str(), text) != 0) ++ordinal;
  deref(found) = ordinal;
}

void cuDeviceCanAccessPeer(int* can, CUdevice ordinal, CUdevice peer) {
  deref(can) = &device(ordinal) != &device(peer);
}

void cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to) {
  require(&device(from) != &device(to), CUDA_ERROR_INVALID_DEVICE);
  deref(value) = attribute >= CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED &&
                 attribute <= CU_DEVICE_P2P_ATTRIBUTE_CUDA_ARRAY_ACCESS_SUPPORTED;
}

}  // namespace api
}  // namespace cuwhy::cpu
