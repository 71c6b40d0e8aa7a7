#include "run/device.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "facts/environment.h"
#include "target/gpus.h"

namespace cuwhy::run {
namespace {

// By the kernel driver's files, on a desktop, a Jetson or WSL. Starting CUDA to ask would take a fifth of a second.
bool has_gpu() {
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible && (visible[0] == '\0' || visible[0] == '-')) return false;
  const auto exists = [](const char* path) { return access(path, F_OK) == 0; };
  return std::ranges::any_of(
      std::array{"/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/nvgpu", "/usr/lib/wsl/lib/libcuda.so.1"}, exists);
}

Outcome<Device> real_gpu() {
  void* library = dlopen(facts::layer_file, RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (!library || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0)
    return obstacle(fmt::format("{}NVIDIA's driver library cannot be loaded: {}",
                                has_gpu() ? "there is a GPU, but " : "there is no GPU here, and ", dlerror()),
                    "install the driver, or use --device cpu");
  return Device{.driver = std::filesystem::absolute(loaded->l_name)};
}

}  // namespace

Outcome<Device> choose_device(const std::string& choice, const std::string& gpu, const std::string& program) {
  const Result<target::Gpu> named = target::find_gpu(gpu.empty() ? "h100" : gpu);
  if (!named) return obstacle(named.error(), "");
  if (choice == "gpu" || (choice == "auto" && has_gpu())) return real_gpu();
#ifndef __x86_64__
  return obstacle(choice == "cpu" ? "the CPU device needs an x86-64 processor"
                                  : "there is no GPU here, and the CPU device needs an x86-64 processor",
                  "run `cuwhy doctor` if there should be a GPU");
#endif
  const uint32_t needed = gpu.empty() ? capability_needed(program, named->sm) : named->sm;
  return Device{.is_cpu = true,
                .imitated = needed != named->sm ? fmt::format("sm_{}", needed)
                            : gpu.empty()       ? "h100"
                                                : gpu};
}

}  // namespace cuwhy::run
