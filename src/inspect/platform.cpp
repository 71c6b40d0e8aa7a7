#include "inspect/platform.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "target/jit.h"

namespace cuwhy::inspect {

std::string Platform::describe() const {
  std::string text = fmt::format("{} (sm_{})", machine.gpu.name, machine.gpu.sm);
  if (!machine.driver || driver_is_assumed) return text;
  // A Jetson's driver has no number that its users would know.
  return text + " with " + (jetpack ? "CUDA " + target::cuda_release(machine.driver->cuda) : to_text(*machine.driver));
}

Platform make_platform(const target::Gpu& gpu, std::optional<target::Driver> driver, const image::Root* root) {
  Platform platform = {.jit_cache_bytes = target::default_jit_cache_bytes(gpu)};
  if (gpu.tegra) {
    platform.jetpack = root ? target::jetpack_of_release(root->read("/etc/nv_tegra_release")) : nullptr;
    if (platform.jetpack && !driver) driver = target::driver_for_cuda(platform.jetpack->cuda);
    if (!platform.jetpack) platform.jetpack = &target::likely_jetpack(gpu, driver ? driver->cuda : 0);
  }
  platform.driver_is_assumed = !driver;
  platform.machine = {gpu, driver ? driver : target::last_driver_for_gpu(gpu.sm)};
  return platform;
}

void apply_environment(Platform& platform, const std::function<const char*(const char*)>& variable) {
  const auto is_on = [&](const char* name) { return variable(name) && variable(name)[0] == '1'; };
  platform.machine.force_jit = is_on("CUDA_FORCE_PTX_JIT");
  if (const char* size = variable("CUDA_CACHE_MAXSIZE")) {
    platform.jit_cache_bytes = std::min<uint64_t>(std::strtoull(size, nullptr, 10), target::kLargestJitCache);
  }
  if (is_on("CUDA_CACHE_DISABLE")) platform.jit_cache_bytes = 0;
}

}  // namespace cuwhy::inspect
