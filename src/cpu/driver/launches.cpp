// Checks a launch against the GPU's limits, copies its arguments and queues it.
#include <algorithm>
#include <cstring>

#include "cpu/driver/modules.h"
#include "cpu/driver/streams.h"
#include "facts/stack.h"

namespace cuwhy::cpu {
namespace {

using Attributes = std::map<CUlaunchAttributeID, CUlaunchAttributeValue>;

void check_dimensions(const Function& function, const Launch& launch) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto within = [&](uint32_t size, CUdevice_attribute limit_of_x) {
      return size != 0 &&
             std::cmp_less_equal(size, device_attribute(static_cast<CUdevice_attribute>(limit_of_x + axis)));
    };
    require(within(launch.grid.size[axis], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
    require(within(launch.block.size[axis], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
  }
  require(std::cmp_less_equal(launch.block.volume(), function.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)));
  require(function.kernel->directive(".reqntid").value_or(launch.block) == launch.block);
  require(
      std::cmp_less_equal(launch.dynamic_shared, function.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)));
  require(function.kernel->static_shared <= driver().gpu.shared_bytes_per_block);
  if (!launch.cooperative) return;
  const uint64_t room =
      resident_blocks(function, launch.block.volume(), launch.dynamic_shared) * driver().gpu.multiprocessors;
  require(launch.grid.volume() <= room, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

void choose_cluster(const Function& function, const Attributes& attributes, Launch& launch) {
  Extent cluster;
  for (unsigned axis = 0; axis < 3; ++axis)
    cluster.size[axis] =
        function.attribute(static_cast<CUfunction_attribute>(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis));
  if (const auto given = attributes.find(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION); given != attributes.end()) {
    const Extent asked{{given->second.clusterDim.x, given->second.clusterDim.y, given->second.clusterDim.z}};
    require(cluster.volume() == 0 || asked.volume() == 0 || cluster == asked, CUDA_ERROR_INVALID_CLUSTER_SIZE);
    if (asked.volume() != 0) cluster = asked;
  }
  if (cluster.volume() == 0)
    return require(function.attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) == 0,
                   CUDA_ERROR_INVALID_CLUSTER_SIZE);
  require(std::cmp_less_equal(cluster.volume(), driver().gpu.sm >= 90 ? largest_cluster(function) : 1),
          CUDA_ERROR_INVALID_CLUSTER_SIZE);
  for (unsigned axis = 0; axis < 3; ++axis)
    require(launch.grid.size[axis] % cluster.size[axis] == 0, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  launch.cluster = cluster;
  launch.explicit_cluster = true;
}

std::span<const char> packed_arguments(void** extra) {
  const char* buffer = nullptr;
  size_t size = 0;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const char*>(extra[1]);
    } else {
      require(*extra == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = deref(static_cast<const size_t*>(extra[1]));
    }
  }
  return {buffer, buffer == nullptr ? 0 : size};
}

void copy_arguments(KernelCall& call, void** separate, void** extra) {
  const Kernel& kernel = *call.launch.kernel;
  std::vector<char>& bytes = call.launch.parameters;
  bytes.resize(kernel.parameter_bytes);
  require(separate == nullptr || extra == nullptr);
  require(separate != nullptr || extra != nullptr || bytes.empty());
  if (extra != nullptr) {
    const std::span<const char> packed = packed_arguments(extra);
    require(packed.size() <= round_up(bytes.size(), 16), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    std::copy_n(packed.begin(), std::min(packed.size(), bytes.size()), bytes.begin());
  }
  for (const Parameter& parameter : kernel.parameters) {
    char* const place = bytes.data() + parameter.offset;
    if (separate != nullptr) std::memcpy(place, &deref(static_cast<char*>(*separate++)), parameter.size);
    call.arguments.push_back(place);
  }
}

void launch(CUDA_KERNEL_NODE_PARAMS kernel, CUstream handle, const Attributes& attributes = {}) {
  const std::shared_ptr<Context> context = find_stream(handle)->context;
  kernel.ctx = driver().contexts.handle_of(context.get());
  require(find_function(kernel.func, context)->module->context == context, CUDA_ERROR_INVALID_HANDLE);
  enqueue(handle, kernel_operation(kernel, attributes));
}

void launch_as_set(CUfunction handle, int width, int height, CUstream stream) {
  const std::shared_ptr<Function> function = find_function(handle);
  const auto [x, y, z] = function->block.size;
  size_t size = std::min(function->parameters.size(), function->kernel->parameter_bytes);
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, function->parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  launch({handle, static_cast<unsigned>(width), static_cast<unsigned>(height), 1, x, y, z, function->dynamic_shared,
          nullptr, extra.data()},
         stream);
}

void set_parameter(CUfunction handle, int offset, const void* value, size_t size) {
  constexpr size_t limit = 4096;
  std::vector<char>& bytes = find_function(handle)->parameters;
  require(value != nullptr && offset >= 0 && offset + size <= limit);
  bytes.resize(limit);
  std::memcpy(bytes.data() + offset, value, size);
}

}  // namespace

Operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& kernel, const Attributes& attributes) {
  CUfunction handle = kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
  const bool has_context = driver().contexts.contains(kernel.ctx);
  const std::shared_ptr<Function> function =
      find_function(handle, has_context ? driver().contexts[kernel.ctx] : nullptr);
  const auto cooperative = attributes.find(CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  auto call = std::make_shared<KernelCall>();
  call->launch = {.kernel = function->kernel,
                  .grid = {{kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ}},
                  .block = {{kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ}},
                  .cooperative = cooperative != attributes.end() && cooperative->second.cooperative != 0,
                  .dynamic_shared = kernel.sharedMemBytes};
  check_dimensions(*function, call->launch);
  choose_cluster(*function, attributes, call->launch);
  const uint64_t room = resident_blocks(*function, call->launch.block.volume(), kernel.sharedMemBytes);
  call->launch.most_resident =
      std::max<uint64_t>(1, room * driver().gpu.multiprocessors / call->launch.cluster.volume());
  call->launch.call = std::make_shared<facts::Call>("cuLaunchKernel", *facts::capture_stack(), function->kernel->name);
  copy_arguments(*call, kernel.kernelParams, kernel.extra);

  const std::shared_ptr<Context> context = function->module->context;
  Operation operation{.work = [call, context] { return run_grid(call->launch, context->services); },
                      .call = call,
                      .attributes = attributes};
  operation.description.type = CU_GRAPH_NODE_TYPE_KERNEL;
  auto& described = operation.description.kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(kernel);
  described.func = Functions::handle_of(function.get());
  described.kern = LibraryKernels::handle_of(function->origin.get());
  described.ctx = driver().contexts.handle_of(context.get());
  described.kernelParams = call->arguments.data();
  described.extra = nullptr;
  return operation;
}

namespace api {

void cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                    unsigned z, unsigned shared, CUstream stream, void** arguments, void** extra) {
  launch({function, grid_x, grid_y, grid_z, x, y, z, shared, arguments, extra}, stream);
}

void cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                               unsigned y, unsigned z, unsigned shared, CUstream stream, void** arguments) {
  launch({function, grid_x, grid_y, grid_z, x, y, z, shared, arguments}, stream,
         {{CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}}});
}

// The events of a programmatic launch fire when the kernel ends, which is the latest that they may.
void cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
  const CUlaunchConfig& c = deref(config);
  Attributes attributes;
  for (const CUlaunchAttribute& attribute : std::span(c.attrs, c.numAttrs)) attributes[attribute.id] = attribute.value;
  launch({function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ, c.sharedMemBytes,
          arguments, extra},
         c.hStream, attributes);
  for (const auto id : {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT})
    if (attributes.contains(id)) record_event(attributes[id].programmaticEvent.event, c.hStream, 0);
}

void cuFuncSetBlockShape(CUfunction handle, int x, int y, int z) {
  find_function(handle)->block = {{static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)}};
}

void cuFuncSetSharedSize(CUfunction handle, unsigned size) { find_function(handle)->dynamic_shared = size; }
void cuParamSetSize(CUfunction handle, unsigned) { find_function(handle); }
void cuParamSeti(CUfunction handle, int offset, unsigned value) { set_parameter(handle, offset, &value, sizeof value); }
void cuParamSetf(CUfunction handle, int offset, float value) { set_parameter(handle, offset, &value, sizeof value); }
void cuParamSetv(CUfunction handle, int offset, void* value, unsigned size) {
  set_parameter(handle, offset, value, size);
}
void cuLaunch(CUfunction handle) { launch_as_set(handle, 1, 1, nullptr); }
void cuLaunchGrid(CUfunction handle, int width, int height) { launch_as_set(handle, width, height, nullptr); }
void cuLaunchGridAsync(CUfunction handle, int width, int height, CUstream stream) {
  launch_as_set(handle, width, height, stream);
}

}  // namespace api
}  // namespace cuwhy::cpu
