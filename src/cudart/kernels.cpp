// What nvcc's host code registers as a program starts, and the launches. An image is loaded when it is first used.
#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "cudart/runtime.h"
#include "support/forever.h"

namespace cuwhy::cudart {
namespace {

struct Image {
  const void* wrapper = nullptr;  // first, since generated code reads it through the handle
  CUlibrary library = nullptr;
  std::vector<std::pair<void**, const char*>> managed;  // the host's pointer to each
};

struct Symbol {
  Image* image = nullptr;
  const char* name = nullptr;
  CUkernel kernel = nullptr;
};

struct Registry {
  std::recursive_mutex mutex;
  std::map<const void*, Symbol> kernels, variables, managed;
};

struct Configuration {
  std::array<unsigned, 3> grid, block;
  size_t shared;
  cudaStream_t stream;
};

// A launch's arguments may themselves launch, so these nest.
thread_local std::array<Configuration, 32> configurations;
thread_local size_t configuration_depth = 0;

Image* image_of(void** handle) { return reinterpret_cast<Image*>(handle); }

CUlibrary library_of(Image& image) {
  if (image.library == nullptr)
    CU(cuLibraryLoadData, &image.library, image.wrapper, nullptr, nullptr, 0, nullptr, nullptr, 0);
  for (; !image.managed.empty(); image.managed.pop_back())
    CU(cuLibraryGetManaged, image.managed.back().first, nullptr, image.library, image.managed.back().second);
  return image.library;
}

void remember(std::map<const void*, Symbol> Registry::* table, const void* address, void** handle, const char* name) {
  const std::lock_guard lock(forever<Registry>().mutex);
  (forever<Registry>().*table).try_emplace(address, Symbol{image_of(handle), name});
}

// Null if no such function was registered.
CUkernel registered_kernel(const void* function) {
  auto& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.kernels.find(function);
  if (found == registry.kernels.end()) return nullptr;
  Symbol& symbol = found->second;
  if (symbol.kernel == nullptr) CU(cuLibraryGetKernel, &symbol.kernel, library_of(*symbol.image), symbol.name);
  return symbol.kernel;
}

std::pair<char*, size_t> find_symbol(const void* address) {
  auto& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  std::pair<char*, size_t> place;
  if (const auto found = registry.variables.find(address); found != registry.variables.end()) {
    CU(cuLibraryGetGlobal, &place.first, &place.second, library_of(*found->second.image), found->second.name);
    return place;
  }
  // A managed variable is named by its own address, which its host pointer holds.
  for (const auto& [pointer, symbol] : registry.managed)
    if (address != nullptr && *static_cast<void* const*>(pointer) == address)
      CU(cuLibraryGetManaged, &place.first, &place.second, symbol.image->library, symbol.name);
  require(place.first != nullptr, cudaErrorInvalidSymbol);
  return place;
}

unsigned shared_size(size_t size) { return std::min<size_t>(size, UINT32_MAX); }

void launch(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  CU(cuLaunchKernel, function_for(function), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_size(shared),
     stream, arguments, nullptr);
}

CUlaunchConfig translated(const cudaLaunchConfig_t& c) {
  return {c.gridDim.x,
          c.gridDim.y,
          c.gridDim.z,
          c.blockDim.x,
          c.blockDim.y,
          c.blockDim.z,
          shared_size(c.dynamicSmemBytes),
          c.stream,
          as<CUlaunchAttribute*>(c.attrs),
          c.numAttrs};
}

}  // namespace

CUfunction function_for(const void* kernel) {
  require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  CUkernel registered = registered_kernel(kernel);
  return as<CUfunction>(registered != nullptr ? registered : kernel);
}

CUfunction loaded_function(const void* function) {
  CUfunction loaded = function_for(function);
  if (CUkernel kernel = registered_kernel(function)) CU(cuKernelGetFunction, &loaded, kernel);
  return loaded;
}

const void* host_function_for(CUfunction function, CUkernel kernel) {
  const char* name = "";
  CU(cuFuncGetName, &name, function);
  const std::lock_guard lock(forever<Registry>().mutex);
  const void* found = function;
  for (const auto& [address, symbol] : forever<Registry>().kernels) {
    if (kernel != nullptr && symbol.kernel == kernel) return address;
    if (std::strcmp(symbol.name, name) == 0) found = address;
  }
  return found;
}

CUmodule module_of(void** image) {
  const std::lock_guard lock(forever<Registry>().mutex);
  CUmodule module = nullptr;
  CU(cuLibraryGetModule, &module, library_of(*image_of(image)));
  return module;
}

void* symbol_address(const void* symbol, size_t offset, size_t size) {
  const auto [address, room] = find_symbol(symbol);
  require(offset <= room && size <= room - offset);
  return address + offset;
}

CUWHY_EXPORT void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new (std::nothrow) Image{wrapper});
}

CUWHY_EXPORT void __cudaRegisterFatBinaryEnd(void**) {}

// The library stays loaded: this runs as the process exits, perhaps with its kernels still running.
CUWHY_EXPORT void __cudaUnregisterFatBinary(void** handle) {
  forget_references_of(handle);
  auto& registry = forever<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (auto* table : {&registry.kernels, &registry.variables, &registry.managed})
    std::erase_if(*table, [&](const auto& entry) { return entry.second.image == image_of(handle); });
  delete image_of(handle);
}

CUWHY_EXPORT char __cudaInitModule(void** handle) {
  const std::lock_guard lock(forever<Registry>().mutex);
  return static_cast<char>(enter(false, [&] { library_of(*image_of(handle)); }) == cudaSuccess);
}

namespace api {

void __cudaRegisterFunction(void** handle, const char* function, char*, const char* name) {
  remember(&Registry::kernels, function, handle, name);
}

void __cudaRegisterVar(void** handle, char* variable, char*, const char* name) {
  remember(&Registry::variables, variable, handle, name);
}

void __cudaRegisterManagedVar(void** handle, void** pointer, char*, const char* name) {
  remember(&Registry::managed, pointer, handle, name);
  image_of(handle)->managed.emplace_back(pointer, name);
}

void __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  require(configuration_depth < configurations.size(), cudaErrorMemoryAllocation);
  configurations[configuration_depth++] = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, stream};
}

void __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  require(configuration_depth != 0, cudaErrorMissingConfiguration);
  const Configuration& top = configurations[--configuration_depth];
  *grid = as<dim3>(top.grid);
  *block = as<dim3>(top.block);
  *shared = top.shared;
  *stream = top.stream;
}

// A stub asks only once, so it gets a handle that cannot fail: the launch looks the kernel up.
void __cudaGetKernel(cudaKernel_t* handle, const void* function) { *handle = as<cudaKernel_t>(function); }

void __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                        cudaStream_t stream) {
  launch(kernel, grid, block, arguments, shared, stream);
}

void cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
                      cudaStream_t stream) {
  launch(function, grid, block, arguments, shared, stream);
}

void cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
                                 cudaStream_t stream) {
  CU(cuLaunchCooperativeKernel, function_for(function), grid.x, grid.y, grid.z, block.x, block.y, block.z,
     shared_size(shared), stream, arguments);
}

void cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  const CUlaunchConfig whole = translated(deref(config));
  CU(cuLaunchKernelEx, &whole, function_for(function), arguments, nullptr);
}

void cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  deref(kernel) = registered_kernel(function);
  require(*kernel != nullptr, cudaErrorInvalidDeviceFunction);
}

void cudaGetFuncBySymbol(cudaFunction_t* found, const void* function) { deref(found) = loaded_function(function); }

void cudaGetSymbolAddress(void** address, const void* symbol) { deref(address) = find_symbol(symbol).first; }

void cudaGetSymbolSize(size_t* size, const void* symbol) { deref(size) = find_symbol(symbol).second; }

void cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  CUfunction loaded = loaded_function(function);
  const auto get = [&](CUfunction_attribute attribute) {
    int value = 0;
    CU(cuFuncGetAttribute, &value, attribute, loaded);
    return value;
  };
  cudaFuncAttributes& to = deref(attributes);
  to.sharedSizeBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  to.constSizeBytes = get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES);
  to.localSizeBytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  to.maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  for (int attribute = CU_FUNC_ATTRIBUTE_NUM_REGS;
       int* field :
       {&to.numRegs, &to.ptxVersion, &to.binaryVersion, &to.cacheModeCA, &to.maxDynamicSharedSizeBytes,
        &to.preferredShmemCarveout, &to.clusterDimMustBeSet, &to.requiredClusterWidth, &to.requiredClusterHeight,
        &to.requiredClusterDepth, &to.nonPortableClusterSizeAllowed, &to.clusterSchedulingPolicyPreference})
    *field = get(static_cast<CUfunction_attribute>(attribute++));
}

void cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  CU(cuFuncSetAttribute, loaded_function(function), attribute, value);
}
void cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value, int device) {
  CU(cuKernelSetAttribute, attribute, value, kernel, device);
}
void cudaFuncSetCacheConfig(const void* function, cudaFuncCache config) {
  CU(cuFuncSetCacheConfig, loaded_function(function), config);
}
void cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig) { loaded_function(function); }
void cudaFuncGetName(const char** name, const void* function) { CU(cuFuncGetName, name, loaded_function(function)); }
void cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* size) {
  CU(cuFuncGetParamInfo, loaded_function(function), index, offset, size);
}

void cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads, size_t shared) {
  CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, loaded_function(function), threads, shared);
}
void cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                            size_t shared, unsigned flags) {
  CU(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, loaded_function(function), threads, shared, flags);
}
void cudaOccupancyAvailableDynamicSMemPerBlock(size_t* size, const void* function, int blocks, int threads) {
  CU(cuOccupancyAvailableDynamicSMemPerBlock, size, loaded_function(function), blocks, threads);
}

void cudaOccupancyMaxPotentialClusterSize(int* size, const void* function, const cudaLaunchConfig_t* config) {
  const CUlaunchConfig whole = translated(deref(config));
  CU(cuOccupancyMaxPotentialClusterSize, size, loaded_function(function), &whole);
}

void cudaOccupancyMaxActiveClusters(int* clusters, const void* function, const cudaLaunchConfig_t* config) {
  const CUlaunchConfig whole = translated(deref(config));
  CU(cuOccupancyMaxActiveClusters, clusters, loaded_function(function), &whole);
}

}  // namespace api
}  // namespace cuwhy::cudart
