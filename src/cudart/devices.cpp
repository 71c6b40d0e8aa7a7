// Devices, their properties and their primary contexts.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <map>
#include <mutex>

#include "cudart/runtime.h"
#include "support/forever.h"

namespace cuwhy::cudart {
namespace {

thread_local int thread_device = 0;

struct Primaries {
  std::mutex mutex;
  std::map<int, CUcontext> retained;
};

struct Field {
  size_t offset, size, count;
  CUdevice_attribute attribute;  // an array takes those that follow it too
};

#define FIELD(member, attribute)                                                                     \
  {offsetof(cudaDeviceProp, member), sizeof(std::remove_extent_t<decltype(cudaDeviceProp::member)>), \
   std::max<size_t>(1, std::extent_v<decltype(cudaDeviceProp::member)>), CU_DEVICE_ATTRIBUTE_##attribute}

// The others are of features that the CPU device lacks, and stay 0.
constexpr auto fields = std::to_array<Field>({
    FIELD(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    FIELD(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    FIELD(warpSize, WARP_SIZE),
    FIELD(memPitch, MAX_PITCH),
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FIELD(maxThreadsDim, MAX_BLOCK_DIM_X),
    FIELD(maxGridSize, MAX_GRID_DIM_X),
    FIELD(totalConstMem, TOTAL_CONSTANT_MEMORY),
    FIELD(major, COMPUTE_CAPABILITY_MAJOR),
    FIELD(minor, COMPUTE_CAPABILITY_MINOR),
    FIELD(textureAlignment, TEXTURE_ALIGNMENT),
    FIELD(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    FIELD(multiProcessorCount, MULTIPROCESSOR_COUNT),
    FIELD(integrated, INTEGRATED),
    FIELD(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    FIELD(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH),
    FIELD(maxTexture1DMipmap, MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH),
    FIELD(maxTexture2D, MAXIMUM_TEXTURE2D_WIDTH),
    FIELD(maxTexture2DMipmap, MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH),
    FIELD(maxTexture2DLinear, MAXIMUM_TEXTURE2D_LINEAR_WIDTH),
    FIELD(maxTexture2DGather, MAXIMUM_TEXTURE2D_GATHER_WIDTH),
    FIELD(maxTexture3D, MAXIMUM_TEXTURE3D_WIDTH),
    FIELD(maxTexture3DAlt, MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE),
    FIELD(maxTextureCubemap, MAXIMUM_TEXTURECUBEMAP_WIDTH),
    FIELD(maxTexture1DLayered, MAXIMUM_TEXTURE1D_LAYERED_WIDTH),
    FIELD(maxTexture2DLayered, MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
    FIELD(maxTextureCubemapLayered, MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH),
    FIELD(maxSurface1D, MAXIMUM_SURFACE1D_WIDTH),
    FIELD(maxSurface2D, MAXIMUM_SURFACE2D_WIDTH),
    FIELD(maxSurface3D, MAXIMUM_SURFACE3D_WIDTH),
    FIELD(maxSurface1DLayered, MAXIMUM_SURFACE1D_LAYERED_WIDTH),
    FIELD(maxSurface2DLayered, MAXIMUM_SURFACE2D_LAYERED_WIDTH),
    FIELD(maxSurfaceCubemap, MAXIMUM_SURFACECUBEMAP_WIDTH),
    FIELD(maxSurfaceCubemapLayered, MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH),
    FIELD(surfaceAlignment, SURFACE_ALIGNMENT),
    FIELD(concurrentKernels, CONCURRENT_KERNELS),
    FIELD(pciBusID, PCI_BUS_ID),
    FIELD(asyncEngineCount, ASYNC_ENGINE_COUNT),
    FIELD(unifiedAddressing, UNIFIED_ADDRESSING),
    FIELD(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    FIELD(l2CacheSize, L2_CACHE_SIZE),
    FIELD(persistingL2CacheMaxSize, MAX_PERSISTING_L2_CACHE_SIZE),
    FIELD(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    FIELD(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    FIELD(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED),
    FIELD(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED),
    FIELD(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    FIELD(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    FIELD(managedMemory, MANAGED_MEMORY),
    FIELD(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    FIELD(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED),
    FIELD(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    FIELD(cooperativeLaunch, COOPERATIVE_LAUNCH),
    FIELD(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    FIELD(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    FIELD(accessPolicyMaxWindowSize, MAX_ACCESS_POLICY_WINDOW_SIZE),
    FIELD(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    FIELD(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    FIELD(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED),
    FIELD(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    FIELD(ipcEventSupported, IPC_EVENT_SUPPORTED),
    FIELD(clusterLaunch, CLUSTER_LAUNCH),
    FIELD(deviceNumaId, NUMA_ID),
});

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  CU_ON_DRIVER(cuDeviceGetName, properties.name, sizeof properties.name, device);
  CU_ON_DRIVER(cuDeviceGetUuid, &properties.uuid, device);
  CU_ON_DRIVER(cuDeviceTotalMem, &properties.totalGlobalMem, device);
  for (const Field& field : fields) {
    for (size_t index = 0; index < field.count; ++index) {
      char* const place = reinterpret_cast<char*>(&properties) + field.offset + index * field.size;
      CU_ON_DRIVER(cuDeviceGetAttribute, place, field.attribute + index, device);
    }
  }
  return properties;
}

// CUDA 12's structure has the same members in the same order, with a few more between them.
struct Run {
  size_t offset, begin, end;
};

#define RUN(offset, first, next) {offset, offsetof(cudaDeviceProp, first), offsetof(cudaDeviceProp, next)}

constexpr size_t size_in_cuda_11 = 728, size_in_cuda_12 = 1032;
constexpr auto runs_in_cuda_12 = std::to_array<Run>({
    RUN(0, name, totalConstMem),
    RUN(352, totalConstMem, multiProcessorCount),
    RUN(388, multiProcessorCount, integrated),
    RUN(396, integrated, maxTexture1D),
    RUN(408, maxTexture1D, maxTexture2D),
    RUN(420, maxTexture2D, memoryBusWidth),
    RUN(612, memoryBusWidth, sharedMemPerMultiprocessor),
    RUN(640, sharedMemPerMultiprocessor, pageableMemoryAccess),
    RUN(672, pageableMemoryAccess, sharedMemPerBlockOptin),
    RUN(696, sharedMemPerBlockOptin, deviceNumaConfig),
});
constexpr auto only_in_cuda_12 = std::to_array<std::pair<size_t, CUdevice_attribute>>({
    {348, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {384, CU_DEVICE_ATTRIBUTE_GPU_OVERLAP},
    {416, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH},
    {608, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
    {668, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
});

std::array<char, size_in_cuda_12> properties_in_cuda_12(int device) {
  const cudaDeviceProp current = properties_of(device);
  std::array<char, size_in_cuda_12> earlier{};
  for (const Run& run : runs_in_cuda_12)
    std::memcpy(&earlier[run.offset], reinterpret_cast<const char*>(&current) + run.begin, run.end - run.begin);
  for (const auto& [offset, attribute] : only_in_cuda_12)
    CU_ON_DRIVER(cuDeviceGetAttribute, &earlier[offset], attribute, device);
  return earlier;
}

int current_device() {
  CUcontext context = nullptr;
  int device = thread_device;
  CU_ON_DRIVER(cuCtxGetCurrent, &context);
  if (context != nullptr) CU_ON_DRIVER(cuCtxGetDevice, &device);
  return device;
}

}  // namespace

void start_driver() {
  static const CUresult status = CU_STATUS(cuInit, 0);
  check(status);
}

CUcontext primary_context(int device) {
  auto& primaries = forever<Primaries>();
  const std::lock_guard lock(primaries.mutex);
  CUcontext& context = primaries.retained[device];
  if (context == nullptr) CU_ON_DRIVER(cuDevicePrimaryCtxRetain, &context, device);
  return context;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  CU_ON_DRIVER(cuCtxGetCurrent, &context);
  if (context != nullptr) return context;
  context = primary_context(thread_device);
  CU_ON_DRIVER(cuCtxSetCurrent, context);
  return context;
}

namespace api {

void cudaGetDeviceCount(int* count) {
  deref(count) = 0;
  CU_ON_DRIVER(cuDeviceGetCount, count);
}

void cudaGetDevice(int* device) { deref(device) = current_device(); }

void cudaSetDevice(int device) {
  CU_ON_DRIVER(cuCtxSetCurrent, primary_context(device));
  thread_device = device;
}

void cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  if (flags == cudaInitDeviceFlagsAreValid) CU_ON_DRIVER(cuDevicePrimaryCtxSetFlags, device, device_flags);
  primary_context(device);
}

// The devices are all alike.
void cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  require(wanted != nullptr);
  CU_ON_DRIVER(cuDeviceGet, device, 0);
}

void cudaSetValidDevices(int* devices, int count) {
  if (count != 0) CU_ON_DRIVER(cuDeviceGet, &thread_device, deref(devices));
}

void cudaSetDeviceFlags(unsigned flags) { CU_ON_DRIVER(cuDevicePrimaryCtxSetFlags, current_device(), flags); }

void cudaGetDeviceFlags(unsigned* flags) {
  int active = 0;
  CU_ON_DRIVER(cuDevicePrimaryCtxGetState, current_device(), flags, &active);
  *flags |= cudaDeviceMapHost;
}

void cudaDeviceReset() { CU_ON_DRIVER(cuDevicePrimaryCtxReset, current_device()); }

void cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  CU_ON_DRIVER(cuDeviceGetAttribute, value, attribute, device);
}

void cudaGetDeviceProperties(cudaDeviceProp* properties, int device) { deref(properties) = properties_of(device); }

void cudaGetDeviceProperties_v2(char* properties, int device) {
  const auto earlier = properties_in_cuda_12(device);
  std::ranges::copy(earlier, &deref(properties));
}

// CUDA 11's structure is the start of CUDA 12's, which keeps this name for it.
void cudaGetDeviceProperties_cuda12(char* properties, int device) {
  std::copy_n(properties_in_cuda_12(device).begin(), size_in_cuda_11, &deref(properties));
}

void cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const cudaChannelFormatDesc*, int device) {
  CU_ON_DRIVER(cuDeviceGetTexture1DLinearMaxWidth, width, CU_AD_FORMAT_FLOAT, 1, device);
}

void cudaDeviceEnablePeerAccess(int peer, unsigned flags) { CU(cuCtxEnablePeerAccess, primary_context(peer), flags); }

void cudaDeviceDisablePeerAccess(int peer) { CU(cuCtxDisablePeerAccess, primary_context(peer)); }

}  // namespace api
}  // namespace cuwhy::cudart
