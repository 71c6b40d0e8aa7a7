#include "doctor/setup.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "support/text.h"

namespace cuwhy::doctor {
namespace {

constexpr std::string_view kStems[] = {"libcudart", "libcublas",   "libcudnn",    "libnvjpeg",    "libcufft",
                                       "libcurand", "libcusolver", "libcusparse", "libnvJitLink", "libnvrtc"};
constexpr uint32_t kOldestMajor = 7, kNewestMajor = 15;

// The toolkit's own folder counts too, since programs are often linked to look there.
std::vector<Installed> find_libraries(const Setup& setup) {
  std::vector<Installed> found;
  for (const std::string_view stem : kStems) {
    for (uint32_t major = kNewestMajor; major >= kOldestMajor; --major) {
      // The runtime and NVRTC had a minor version in their names until CUDA 12.
      for (const char* minor : {"", ".2", ".0"}) {
        const std::string soname = fmt::format("{}.so.{}{}", stem, major, minor);
        auto path = setup.loader.find(soname, setup.machine);
        if (!path) path = setup.loader.find("/usr/local/cuda/lib64/" + soname, setup.machine);
        if (!path) continue;
        found.push_back({std::string(stem), soname, *path, major});
        break;
      }
    }
  }
  return found;
}

std::vector<std::string> find_pci_gpus(const image::Root& root) {
  std::vector<std::string> devices = root.list("/sys/bus/pci/devices");
  std::erase_if(devices, [&](const std::string& device) {
    constexpr std::string_view kNvidia = "0x10de", kDisplayController = "0x03";
    return !root.read(device + "/vendor").starts_with(kNvidia) ||
           !root.read(device + "/class").starts_with(kDisplayController);
  });
  return devices;
}

std::vector<std::string> find_models(const image::Root& root) {
  std::vector<std::string> models;
  for (const std::string& gpu : root.list("/proc/driver/nvidia/gpus")) {
    const std::string line = first_line(root.read(gpu + "/information"));  // "Model:  NVIDIA H200"
    const size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    if (line.starts_with("Model:") && start != std::string::npos) models.push_back(line.substr(start));
  }
  return models;
}

// "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ..."
std::string find_module_version(const image::Root& root) {
  const std::string line = first_line(root.read("/proc/driver/nvidia/version"));
  for (const std::string_view word : split(line, ' ')) {
    if (word.find('.') != word.npos && word.find_first_not_of("0123456789.") == word.npos) return std::string(word);
  }
  return "";
}

}  // namespace

Setup::Setup(image::Root files) : root(std::move(files)), loader(root, environment("LD_LIBRARY_PATH")) {
  gpu = target::jetson_of_device_tree(root.read("/sys/firmware/devicetree/base/compatible") +
                                      root.read("/proc/device-tree/compatible"));
  // A container may be shown no device tree, but it is still given Tegra's devices.
  jetson = gpu || root.has("/dev/nvmap") || root.has("/etc/nv_tegra_release");
  container = root.has("/.dockerenv") || root.has("/run/.containerenv") || root.has("/run/secrets/kubernetes.io");
#ifdef __aarch64__
  const bool arm = root.is_this_machine() || !root.has("/lib64/ld-linux-x86-64.so.2");
#else
  const bool arm = !root.is_this_machine() && (jetson || root.has("/lib/ld-linux-aarch64.so.1"));
#endif
  machine = arm ? EM_AARCH64 : EM_X86_64;
  pci_gpus = find_pci_gpus(root);
  models = find_models(root);
  for (const target::Gpu& known : target::known_gpus()) {
    if (!gpu && !models.empty() && known.product == models[0]) gpu = known;
  }
  kernel_module = find_module_version(root);
  driver_library = loader.find("libcuda.so.1", machine).value_or("");
  libraries = find_libraries(*this);
}

void Setup::ask_driver(double seconds) {
  probe = probe_driver(seconds);
  if (!probe->gpus.empty()) gpu = probe->gpus[0];
}

std::optional<target::Driver> Setup::driver() const {
  if (probe && probe->cuda != 0) return target::driver_for_cuda(probe->cuda);
  if (const auto by_name = target::find_driver(version_in_name(driver_library)); by_name && !jetson) return *by_name;
  // NVIDIA's upgrade package puts a newer driver into a toolkit's folder `compat`.
  const target::JetPack* jetpack = target::jetpack_of_release(root.read("/etc/nv_tegra_release"));
  if (!jetpack || driver_library.find("/compat/") != std::string::npos) return std::nullopt;
  return target::driver_for_cuda(jetpack->cuda);
}

std::optional<inspect::Platform> Setup::platform() const {
  if (!gpu) return std::nullopt;
  inspect::Platform platform = inspect::make_platform(*gpu, driver(), &root);
  apply_environment(platform);
  return platform;
}

std::string version_in_name(const std::string& path) {
  const std::string name = image::file_name(path);
  const size_t at = name.find(".so.");
  return at == std::string::npos ? "" : name.substr(at + 4);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string first_line(const std::string& text) {
  return text.substr(0, text.find_first_of(std::string_view("\r\n\0", 3)));
}

}  // namespace cuwhy::doctor
