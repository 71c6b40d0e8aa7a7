// What can be asked of a kernel: its attributes, its parameters and its occupancy.
#include <algorithm>

#include "cpu/driver/modules.h"

namespace cuwhy::cpu {
namespace {

// No registers are allocated here, so every kernel reports the same.
constexpr int registers_per_thread = 32;
constexpr int default_shared_limit = 48 << 10;
constexpr int portable_cluster_size = 8;

void set_attribute(const Function& function, Settings& settings, CUfunction_attribute which, int value) {
  require(which >= CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && which < CU_FUNC_ATTRIBUTE_MAX);
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    require(value >= 0 && value + function.kernel->static_shared <= driver().gpu.shared_bytes_per_block);
  if (which == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) require(value >= -1 && value <= 100);
  settings[which] = value;
}

void describe_parameter(CUfunction handle, size_t index, size_t* offset, size_t* size) {
  const std::vector<Parameter>& parameters = find_function(handle)->kernel->parameters;
  require(index < parameters.size());
  set_if_wanted(offset, parameters[index].offset);
  set_if_wanted(size, parameters[index].size);
}

void count_resident_blocks(int* blocks, CUfunction handle, int threads, size_t dynamic_shared) {
  const std::shared_ptr<Function> function = find_function(handle);
  require(threads > 0);
  deref(blocks) = resident_blocks(*function, threads, dynamic_shared);
}

void suggest_block(int* grid, int* block, CUfunction handle, CUoccupancyB2DSize shared_for, size_t shared, int limit) {
  const std::shared_ptr<Function> function = find_function(handle);
  const int most = function->attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  require(limit >= 0);
  deref(grid) = deref(block) = 0;
  for (int threads = limit == 0 ? most : std::min(limit, most); threads > 0; threads = (threads - 1) / 32 * 32) {
    if (shared_for != nullptr) {
      const Unlocked unlocked;
      shared = shared_for(threads);
    }
    const int blocks = resident_blocks(*function, threads, shared) * static_cast<int>(driver().gpu.multiprocessors);
    if (blocks * threads <= *grid * *block) continue;
    *grid = blocks;
    *block = threads;
  }
}

}  // namespace

int Function::attribute(CUfunction_attribute which) const {
  if (settings.contains(which)) return settings.at(which);
  if (origin && origin->settings[module->context->device].contains(which))
    return origin->settings[module->context->device][which];
  const Extent cluster = kernel->directive(".reqnctapercluster").value_or(Extent{{0, 0, 0}});
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: {
      const Extent any{{1024, 1, 1}};
      return std::min(any.volume(),
                      kernel->directive(".maxntid").value_or(kernel->directive(".reqntid").value_or(any)).volume());
    }
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel->static_shared;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return kernel->program().constant_bytes();
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return registers_per_thread;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel->program().target_sm();
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return driver().gpu.sm;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return default_shared_limit - std::min<uint64_t>(kernel->static_shared, default_shared_limit);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return kernel->directive(".explicitcluster").has_value();
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return cluster.size[which - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    default: require(which < CU_FUNC_ATTRIBUTE_MAX); return 0;
  }
}

int resident_blocks(const Function& function, uint64_t threads, size_t dynamic_shared) {
  const target::Gpu& gpu = driver().gpu;
  if (std::cmp_greater(threads, function.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) ||
      std::cmp_greater(dynamic_shared, function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)))
    return 0;
  const uint64_t shared =
      round_up(function.kernel->reserved_shared + function.kernel->static_shared + dynamic_shared, 128);
  return std::min<uint64_t>({gpu.blocks_per_sm, gpu.threads_per_sm / round_up(threads, warp_size),
                             gpu.shared_bytes_per_sm / std::max<uint64_t>(shared, 1)});
}

int largest_cluster(const Function& function) {
  return portable_cluster_size << (function.attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0 ? 1
                                                                                                                : 0);
}

namespace api {

void cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction handle) {
  deref(value) = find_function(handle)->attribute(which);
}

void cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel, CUdevice ordinal) {
  deref(value) = function_on(kernel, ordinal)->attribute(which);
}

void cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
  const std::shared_ptr<Function> function = find_function(handle);
  set_attribute(*function, function->settings, which, value);
}

void cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel, CUdevice ordinal) {
  set_attribute(*function_on(kernel, ordinal), forever<LibraryKernels>()[kernel]->settings[ordinal], which, value);
}

void cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache) { find_function(handle); }

void cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache, CUdevice ordinal) { function_on(kernel, ordinal); }

void cuFuncSetSharedMemConfig(CUfunction handle, CUsharedconfig) { find_function(handle); }

void cuFuncGetModule(CUmodule* module, CUfunction handle) {
  deref(module) = Modules::handle_of(find_function(handle)->module);
}

void cuFuncGetName(const char** name, CUfunction handle) { deref(name) = find_function(handle)->kernel->name.c_str(); }

void cuKernelGetName(const char** name, CUkernel kernel) {
  deref(name) = forever<LibraryKernels>()[kernel]->name.c_str();
}

void cuFuncGetParamInfo(CUfunction handle, size_t index, size_t* offset, size_t* size) {
  describe_parameter(handle, index, offset, size);
}

void cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t* offset, size_t* size) {
  describe_parameter(reinterpret_cast<CUfunction>(kernel), index, offset, size);
}

void cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction handle) {
  find_function(handle);
  deref(state) = CU_FUNCTION_LOADING_STATE_LOADED;
}

void cuFuncLoad(CUfunction handle) { find_function(handle); }

void cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads, size_t shared) {
  count_resident_blocks(blocks, handle, threads, shared);
}

void cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction handle, int threads, size_t shared,
                                                          unsigned) {
  count_resident_blocks(blocks, handle, threads, shared);
}

void cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction handle, CUoccupancyB2DSize shared_for,
                                      size_t shared, int limit) {
  suggest_block(grid, block, handle, shared_for, shared, limit);
}

void cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction handle, CUoccupancyB2DSize shared_for,
                                               size_t shared, int limit, unsigned) {
  suggest_block(grid, block, handle, shared_for, shared, limit);
}

void cuOccupancyAvailableDynamicSMemPerBlock(size_t* size, CUfunction handle, int blocks, int threads) {
  const std::shared_ptr<Function> function = find_function(handle);
  require(blocks > 0 && threads > 0 && resident_blocks(*function, threads, 0) >= blocks);
  deref(size) =
      std::min<uint64_t>(driver().gpu.shared_bytes_per_sm / blocks / 128 * 128 - function->kernel->static_shared,
                         function->attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
}

void cuOccupancyMaxPotentialClusterSize(int* size, CUfunction handle, const CUlaunchConfig*) {
  deref(size) = largest_cluster(*find_function(handle));
}

void cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle, const CUlaunchConfig* config) {
  const std::shared_ptr<Function> function = find_function(handle);
  Extent cluster = function->kernel->directive(".reqnctapercluster").value_or(Extent{});
  for (const CUlaunchAttribute& attribute : std::span(deref(config).attrs, config->numAttrs)) {
    const auto& size = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) cluster = {{size.x, size.y, size.z}};
  }
  const Extent block{{config->blockDimX, config->blockDimY, config->blockDimZ}};
  require(block.volume() != 0 && cluster.volume() != 0);
  deref(clusters) = resident_blocks(*function, block.volume(), config->sharedMemBytes) * driver().gpu.multiprocessors /
                    cluster.volume();
}

}  // namespace api
}  // namespace cuwhy::cpu
