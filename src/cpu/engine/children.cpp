#include "cpu/engine/children.h"

#include <algorithm>

#include "cpu/engine/program.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

bool is_possible(const Launch& launch) {
  const auto& [x, y, z] = launch.grid.size;
  const u64 most_threads = launch.kernel->directive(".maxntid").value_or(Extent{{1024, 1, 1}}).volume();
  return launch.grid.volume() != 0 && x <= INT32_MAX && std::max(y, z) <= UINT16_MAX && launch.block.volume() != 0 &&
         launch.block.volume() <= most_threads && launch.block.size[2] <= 64 &&
         launch.kernel->static_shared + launch.dynamic_shared <= 48 << 10;
}

}  // namespace

Children::~Children() {
  for (const auto& [arguments, launch] : prepared_) forever<AddressSpace>().release(arguments);
}

std::shared_ptr<Kernel> Children::kernel_at(u64 address) {
  const auto& functions = parent_.kernel->program().module.functions;
  const u64 index = address / Program::address_of_function(0) - 1;
  if (index >= functions.size() || !functions[index].is_kernel || !functions[index].has_body)
    throw Fault{CUDA_ERROR_INVALID_PC};
  const std::lock_guard lock(kernels_.mutex);
  std::shared_ptr<Kernel>& kernel = kernels_.all[index];
  if (!kernel) kernel = parent_.kernel->sibling(index, services_.gpu);
  return kernel;
}

u64 Children::prepare(u64 function, Extent grid, Extent block, u32 dynamic_shared) {
  Launch launch{.kernel = kernel_at(function),
                .grid = grid,
                .block = block,
                .dynamic_shared = dynamic_shared,
                .most_resident = u64{services_.gpu.multiprocessors} * services_.gpu.blocks_per_sm,
                .call = parent_.call};
  if (launch.kernel->directive(".reqnctapercluster")) throw Unsupported{"launches a kernel with clusters"};
  if (!is_possible(launch)) return 0;
  const u64 arguments =
      forever<AddressSpace>().allocate(AddressSpace::Area::device, std::max<u64>(1, launch.kernel->parameter_bytes));
  const std::lock_guard lock(mutex_);
  prepared_.emplace(arguments, std::move(launch));
  return arguments;
}

bool Children::submit(u64 arguments, bool is_tail) {
  const std::lock_guard lock(mutex_);
  auto found = prepared_.extract(arguments);
  if (found.empty()) return false;
  Launch& launch = (is_tail ? tails_ : ready_).emplace_back(std::move(found.mapped()));
  const char* const bytes = forever<AddressSpace>().backing(arguments);
  launch.parameters.assign(bytes, bytes + launch.kernel->parameter_bytes);
  forever<AddressSpace>().release(arguments);
  return true;
}

int& Children::last_error(Thread thread) {
  const std::lock_guard lock(mutex_);
  return errors_[thread];
}

bool Children::any_ready() {
  const std::lock_guard lock(mutex_);
  return !ready_.empty();
}

CUresult Children::run_ready() {
  const std::unique_lock running(running_, std::try_to_lock);
  if (!running) return CUDA_SUCCESS;
  std::unique_lock lock(mutex_);
  const std::deque<Launch> launches = std::exchange(ready_, {});
  lock.unlock();
  for (const Launch& launch : launches)
    if (const CUresult status = run_grid(launch, services_); status != CUDA_SUCCESS) return status;
  return CUDA_SUCCESS;
}

std::deque<Launch> Children::take_rest() {
  std::ranges::move(tails_, std::back_inserter(ready_));
  return std::move(ready_);
}

}  // namespace cuwhy::cpu
