#include "checker/launch_limits.h"

#include <fmt/format.h>

#include "support/text.h"

namespace cuwhy::checker {
namespace {

struct Broken {
  std::string what, help;
};

std::optional<Broken> broken_by_axes(const char* name, const facts::Dim3& size, CUdevice_attribute limit_of_x) {
  for (int axis = 0; axis < 3; axis++) {
    const uint32_t limit = device_attribute(static_cast<CUdevice_attribute>(limit_of_x + axis));
    if (size[axis] == 0)
      return Broken{fmt::format("{}.{} is 0", name, "xyz"[axis]),
                    "round the division up, as in (n + size - 1) / size, and skip the launch when there is no work"};
    if (size[axis] <= limit || limit == 0) continue;
    const bool is_grid = limit_of_x == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X;
    return Broken{
        fmt::format("{}.{} is {}, over the limit of {}", name, "xyz"[axis], grouped(size[axis]), grouped(limit)),
        !is_grid ? "use smaller blocks and more of them; in <<<grid, block>>> the grid comes first"
        : axis == 0
            ? "check the size for a negative or overflowed value, or loop over the work in the kernel"
            : "put the long axis in grid.x, which may reach 2,147,483,647, or split it between grid.y and grid.z"};
  }
  return std::nullopt;
}

std::optional<Broken> broken_by_shape(const Shape& shape) {
  if (auto broken = broken_by_axes("grid", shape.grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)) return broken;
  if (auto broken = broken_by_axes("block", shape.block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)) return broken;
  const uint64_t limit = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (shape.threads_in_block() <= limit || limit == 0) return std::nullopt;
  return Broken{fmt::format("a block of {} has {} threads, over the limit of {}", fmt::join(shape.block, " x "),
                            grouped(shape.threads_in_block()), grouped(limit)),
                "use smaller blocks and more of them"};
}

uint64_t volume_of(const facts::Dim3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

Broken broken_by_cooperation(CUfunction function, const Shape& shape) {
  int each = 0;
  DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(&each, function, shape.threads_in_block(), shape.shared_bytes);
  const uint64_t multiprocessors = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return {fmt::format("a cooperative grid has {}, over the {} that fit on the GPU at once",
                      counted(volume_of(shape.grid), "block"), grouped(each * multiprocessors)),
          "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor times the number of multiprocessors"};
}

std::optional<Broken> broken_by_cluster(CUfunction function, const Shape& shape) {
  facts::Dim3 declared = {};
  for (int axis = 0; axis < 3; axis++)
    declared[axis] = function_attribute(
        function, static_cast<CUfunction_attribute>(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis));
  const facts::Dim3 cluster = volume_of(shape.cluster) != 0 ? shape.cluster : declared;
  if (volume_of(cluster) == 0) return std::nullopt;
  if (volume_of(declared) != 0 && cluster != declared)
    return Broken{fmt::format("it is launched with clusters of {}, but declares {}", fmt::join(cluster, " x "),
                              fmt::join(declared, " x ")),
                  "leave the size of the cluster out of the launch"};
  for (int axis = 0; axis < 3; axis++)
    if (shape.grid[axis] % cluster[axis] != 0)
      return Broken{fmt::format("grid.{} is {}, not a multiple of the cluster's {}", "xyz"[axis],
                                grouped(shape.grid[axis]), cluster[axis]),
                    "round the grid up to whole clusters; it counts blocks"};
  constexpr uint64_t portable = 8;
  if (volume_of(cluster) <= portable) return std::nullopt;
  return Broken{fmt::format("a cluster has {} blocks, over the portable limit of {}", volume_of(cluster), portable),
                "use smaller clusters; cudaFuncAttributeNonPortableClusterSizeAllowed gives 16 on an H100"};
}

std::optional<Broken> broken_by_kernel(CUfunction function, const Shape& shape, int status) {
  const auto attribute = [&](CUfunction_attribute which) {
    return static_cast<uint64_t>(function_attribute(function, which));
  };
  const uint64_t threads = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  if (threads != 0 && shape.threads_in_block() > threads)
    return Broken{
        fmt::format("a block has {} threads, but this kernel allows {}", grouped(shape.threads_in_block()),
                    grouped(threads)),
        fmt::format("use smaller blocks, or declare __launch_bounds__({}); it takes {} registers a thread now",
                    shape.threads_in_block(), attribute(CU_FUNC_ATTRIBUTE_NUM_REGS))};
  const uint64_t allowed = attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  if (threads != 0 && shape.shared_bytes > allowed) {
    const uint64_t most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                          attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    return Broken{
        fmt::format("it asks for {} bytes of dynamic shared memory, over the kernel's limit of {}",
                    grouped(shape.shared_bytes), grouped(allowed)),
        shape.shared_bytes <= most
            ? fmt::format("first call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {})",
                          shape.shared_bytes)
            : fmt::format("this GPU can give it {} bytes at most; use smaller tiles", grouped(most))};
  }
  if (status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) return broken_by_cooperation(function, shape);
  return status == CUDA_ERROR_INVALID_CLUSTER_SIZE ? broken_by_cluster(function, shape) : std::nullopt;
}

}  // namespace

uint64_t report_broken_limit(const Kernel* kernel, const Shape& shape, int status) {
  std::optional<Broken> broken = broken_by_shape(shape);
  if (CUfunction function = !broken && kernel ? kernel->function() : nullptr)
    broken = broken_by_kernel(function, shape, status);
  if (!broken) return 0;
  const Call call = this_call();
  return report(
      {.kind = "invalid-launch",
       .message =
           fmt::format("{} never runs: {}",
                       kernel ? fmt::format("kernel `{}`", short_name(kernel->name)) : "the kernel", broken->what),
       .help = broken->help,
       .call = call.as_fact(),
       .launch =
           facts::Launch{
               kernel ? kernel->name : "", {}, shape.grid, shape.block, shape.shared_bytes, {}, call.as_fact()},
       .users_only = true});
}

}  // namespace cuwhy::checker
