#include <cuda.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "doctor/faults.h"
#include "support/text.h"

namespace cuwhy::doctor {
namespace {

using report::Finding;
using Suspicion = std::optional<Finding>;

Finding fault(std::string kind, std::string message, std::string help) {
  return {.kind = std::move(kind), .message = std::move(message), .help = std::move(help)};
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool status_is(const Setup& setup, int status) {
  return setup.probe && setup.probe->outcome.end == Outcome::End::refused && setup.probe->outcome.status == status;
}

// The error that opening it would give, or 0.
int access_error(const Setup& setup, const std::string& device) {
  const auto path = setup.root.resolve(device);
  if (!path) return ENOENT;
  return faccessat(AT_FDCWD, setup.root.outer(*path).c_str(), R_OK | W_OK, 0) == 0 ? 0 : errno;
}

// The driver runs this helper to load its modules and make its devices, so until CUDA is tried they may be absent.
bool may_appear_on_demand(const Setup& setup) {
  return !setup.probe && !setup.container && setup.root.has("/usr/bin/nvidia-modprobe");
}

Suspicion stub(const Setup& setup) {
  if (!contains(setup.driver_library, "/stubs/") && !status_is(setup, CUDA_ERROR_STUB_LIBRARY)) return {};
  return fault("stub-driver",
               fmt::format("programs get the toolkit's stub in place of the driver: {}", setup.driver_library),
               "the stub is only for linking: take its folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, and remove "
               "any link named libcuda.so.1 to it");
}

Suspicion not_passed_in(const Setup& setup) {
  if (!setup.container || !setup.has_hardware()) return {};
  const std::string rerun = setup.jetson
                                ? "start the container with `--runtime nvidia`"
                                : "start the container with `--gpus all`; the host needs the NVIDIA Container Toolkit";
  const int error = access_error(setup, setup.jetson ? "/dev/nvmap" : "/dev/nvidiactl");
  if (error == EPERM) {
    return fault(
        "gpu-not-in-container",
        "this container is forbidden to use the GPU's devices; a reload of systemd on the host can revoke that right",
        "restart the container; to keep the right, pass the devices with `--device` too, or use CDI");
  }
  const std::string visible = environment("NVIDIA_VISIBLE_DEVICES"), parts = environment("NVIDIA_DRIVER_CAPABILITIES");
  if (visible == "none" || visible == "void") {
    return fault("gpu-not-in-container",
                 fmt::format("NVIDIA_VISIBLE_DEVICES={} keeps the GPU out of this container", visible),
                 "start it with NVIDIA_VISIBLE_DEVICES=all");
  }
  if (error == ENOENT)
    return fault("gpu-not-in-container", "the host has a GPU, but this container was not given its devices", rerun);
  if (!setup.driver_library.empty()) return {};
  if (!parts.empty() && !contains(parts, "compute") && !contains(parts, "all")) {
    return fault("gpu-not-in-container",
                 fmt::format("NVIDIA_DRIVER_CAPABILITIES={} keeps libcuda.so.1 out of this container", parts),
                 "start it with NVIDIA_DRIVER_CAPABILITIES=compute,utility");
  }
  return fault("gpu-not-in-container", "this container has the GPU's devices, but was not given libcuda.so.1", rerun);
}

bool secure_boot_is_on(const image::Root& root) {
  // Four bytes of attributes, then the value.
  return root.read("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c").ends_with('\1');
}

Suspicion no_library(const Setup& setup) {
  if (!setup.has_hardware() || !setup.driver_library.empty()) return {};
  return fault(
      "no-driver",
      "there is an NVIDIA GPU, but programs cannot find libcuda.so.1; the runtime reports that as error 35",
      setup.jetson
          ? "run `sudo apt install --reinstall nvidia-l4t-cuda`, then `sudo ldconfig`"
          : "install NVIDIA's driver, which the toolkit does not include; if it is installed, run `sudo ldconfig`");
}

Suspicion no_module(const Setup& setup) {
  if (setup.jetson || setup.pci_gpus.empty() || !setup.kernel_module.empty()) return {};
  const std::string owner = image::file_name(setup.root.resolve(setup.pci_gpus[0] + "/driver").value_or(""));
  const std::string message = "NVIDIA's kernel module is not loaded";
  if (!owner.empty() && owner != "nvidia") {
    return fault(
        "no-kernel-module", fmt::format("{}: `{}` has the GPU", message, owner),
        fmt::format("put `blacklist {}` in a file under /etc/modprobe.d, rebuild the initramfs and reboot", owner));
  }
  if (secure_boot_is_on(setup.root)) {
    return fault(
        "no-kernel-module", message + ", and Secure Boot is on, which refuses a module that is not signed",
        "install the distribution's signed module, or enrol the module's key with `mokutil --import`, and reboot");
  }
  return fault(
      "no-kernel-module", message,
      "run `sudo modprobe nvidia`; if the kernel was updated, rebuild the module with `sudo dkms autoinstall`");
}

std::vector<uint32_t> numbers_of(const std::string& version) {
  std::vector<uint32_t> numbers;
  for (const std::string_view part : split(version, '.'))
    std::from_chars(part.begin(), part.end(), numbers.emplace_back());
  return numbers;
}

// The library's and the module's, where both are known.
std::optional<std::strong_ordering> compare_versions(const Setup& setup) {
  const std::vector<uint32_t> library = numbers_of(version_in_name(setup.driver_library));
  if (setup.jetson || setup.kernel_module.empty() || library[0] < 100) return std::nullopt;
  return library <=> numbers_of(setup.kernel_module);
}

Suspicion compat(const Setup& setup) {
  const bool refused = status_is(setup, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
  if (!contains(setup.driver_library, "/compat/") && !(refused && setup.kernel_module.empty())) return {};
  const auto order = compare_versions(setup);
  const bool consumer =
      std::ranges::any_of(setup.models, [](const std::string& model) { return contains(model, "GeForce"); });
  const bool older = order && *order < 0, needs_support = order && *order > 0;
  if (!older && !(consumer && needs_support) && !refused && !status_is(setup, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH))
    return {};
  return fault("compat-driver",
               fmt::format("the forward-compatibility driver {} hides the host's, and {}", setup.driver_library,
                           older ? "is older than the kernel module, " + setup.kernel_module
                                 : "does not support this GPU or kernel module"),
               "take its folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, or remove the cuda-compat package; for a "
               "newer CUDA, update the host's driver");
}

Suspicion mismatch(const Setup& setup) {
  const auto order = compare_versions(setup);
  const bool differ = order && *order != 0 && !contains(setup.driver_library, "/compat/");
  if (!differ && !status_is(setup, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH) &&
      !status_is(setup, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE))
    return {};
  return fault(
      "driver-mismatch",
      differ ? fmt::format("the driver's library is {}, but the loaded kernel module is {}",
                           version_in_name(setup.driver_library), setup.kernel_module)
             : "the driver's library does not match the loaded kernel module",
      fmt::format("after an update of the driver, reboot; if that does not help, {} is left from another installation",
                  setup.driver_library));
}

Suspicion hidden(const Setup& setup) {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!list || (!setup.has_hardware() && setup.driver_library.empty())) return {};
  // The driver stops at the first entry that names no GPU.
  const std::string_view first = split(list, ',')[0];
  const size_t known = std::max(setup.models.size(), setup.jetson ? 1 : setup.pci_gpus.size());
  size_t index = 0;
  const bool is_number = std::from_chars(first.begin(), first.end(), index).ec == std::errc();
  const bool surely =
      is_number ? known > 0 && index >= known : !first.starts_with("GPU-") && !first.starts_with("MIG-");
  const bool probably = (!is_number || index >= std::max<size_t>(known, 1)) && status_is(setup, CUDA_ERROR_NO_DEVICE);
  if (!surely && !probably) return {};
  return fault("gpus-hidden", fmt::format("CUDA_VISIBLE_DEVICES is `{}`, which hides every GPU", list),
               "unset it, or list GPUs by their numbers from 0");
}

std::string group_of(const Setup& setup, const std::string& device) {
  struct stat status = {};
  stat(setup.root.outer(setup.root.resolve(device).value_or(device)).c_str(), &status);
  const std::string groups = setup.root.read("/etc/group");
  std::string number = std::to_string(status.st_gid);
  for (const std::string_view line : split(groups, '\n')) {
    if (const auto fields = split(line, ':'); fields.size() > 2 && fields[2] == number) return std::string(fields[0]);
  }
  return number;
}

Suspicion no_access(const Setup& setup) {
  for (const char* device : {"/dev/nvmap", "/dev/nvhost-ctrl-gpu", "/dev/nvhost-gpu", "/dev/nvgpu/igpu0/ctrl",
                             "/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm"}) {
    if (access_error(setup, device) != EACCES) continue;
    const std::string group = group_of(setup, device);
    return fault(
        "device-access", fmt::format("this user may not open {}, which belongs to the group `{}`", device, group),
        group == "root" || group == "0" ? "give the device to the group `video` with a udev rule, and join that group"
        : setup.container               ? fmt::format("start the container with `--group-add {}`", group)
                                        : fmt::format("run `sudo usermod -aG {} $USER`, and log in again", group));
  }
  if (setup.jetson || setup.kernel_module.empty() || setup.root.has("/dev/nvidiactl") || may_appear_on_demand(setup))
    return {};
  return fault("device-access", "the kernel module is loaded, but /dev/nvidiactl does not exist",
               "run `sudo nvidia-modprobe -c 0 -u`, or `sudo nvidia-smi` once");
}

Suspicion no_uvm(const Setup& setup) {
  const bool absent =
      !setup.kernel_module.empty() && !setup.root.has("/dev/nvidia-uvm") && !may_appear_on_demand(setup);
  if (setup.jetson || (!absent && !status_is(setup, CUDA_ERROR_UNKNOWN))) return {};
  if (absent) {
    return fault("no-uvm", "/dev/nvidia-uvm does not exist, which CUDA needs though nvidia-smi does not",
                 setup.container ? "run `sudo nvidia-modprobe -c 0 -u` on the host, then restart the container"
                                 : "run `sudo nvidia-modprobe -c 0 -u`");
  }
  return fault("no-uvm",
               "CUDA cannot start, most likely because the module nvidia_uvm is broken, as it often is after a suspend",
               "end all CUDA programs, then run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`; or reboot");
}

Suspicion no_fabric_manager(const Setup& setup) {
  const auto is_manager = [&](const std::string& process) {
    return setup.root.read(process + "/comm").starts_with("nv-fabricmanage");
  };
  // A container does not see the host's processes.
  const bool stopped = !setup.container && !setup.root.list("/proc/driver/nvidia-nvswitch/devices").empty() &&
                       std::ranges::none_of(setup.root.list("/proc"), is_manager);
  if (!stopped && !status_is(setup, CUDA_ERROR_SYSTEM_NOT_READY)) return {};
  return fault("no-fabric-manager",
               stopped ? "this machine has NVSwitches, and Fabric Manager is not running"
                       : "the GPUs are waiting for Fabric Manager to set up the NVSwitches",
               "on the host, install nvidia-fabricmanager in exactly the driver's version, and run `sudo systemctl "
               "enable --now nvidia-fabricmanager`");
}

// In the order in which a starting program meets them.
constexpr std::array kSuspects = {stub,   not_passed_in, no_library, no_module,         no_access,
                                  compat, mismatch,      no_uvm,     no_fabric_manager, hidden};

}  // namespace

Finding probe_fault(const std::string& what, const Outcome& outcome) {
  Finding finding = fault("probe-failed", fmt::format("{} does not work: {}", what, outcome.to_text()),
                          "look for lines with `NVRM` or `Xid` in `dmesg`");
  if (!outcome.output.empty()) finding.notes.push_back(outcome.output);
  const target::Status* status = target::find_status(outcome.api, outcome.status);
  if (outcome.end == Outcome::End::refused && status) {
    finding.notes.emplace_back(status->meaning);
    finding.help = fmt::format("`cuwhy explain {}` lists the usual causes", status->name);
  } else if (outcome.end == Outcome::End::not_loaded) {
    finding.help = "install what it needs, or add the folder of that to LD_LIBRARY_PATH";
  } else if (outcome.end == Outcome::End::timed_out) {
    finding.help += "; on a slow or busy machine, raise --timeout";
  }
  return finding;
}

std::optional<Finding> driver_fault(const Setup& setup) {
  // Sandboxes and WSL give a working GPU without the usual files, so these count only against a driver that fails.
  if (setup.driver_works()) return std::nullopt;
  for (const auto suspect : kSuspects) {
    Suspicion finding = suspect(setup);
    if (!finding) continue;
    if (setup.probe && !setup.driver_library.empty()) finding->notes.push_back(setup.probe->outcome.to_text());
    return finding;
  }
  const bool no_gpu = !setup.has_hardware() && (setup.driver_library.empty() || status_is(setup, CUDA_ERROR_NO_DEVICE));
  if (!setup.probe || no_gpu) return std::nullopt;
  return probe_fault("the driver", setup.probe->outcome);
}

}  // namespace cuwhy::doctor
