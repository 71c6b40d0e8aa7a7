// What can be learnt of a machine's CUDA set-up from its files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/probes.h"
#include "image/loader.h"

namespace cuwhy::doctor {

struct Installed {
  std::string stem, soname, path;  // "libcudnn", "libcudnn.so.9", and the file without links
  uint32_t major = 0;
};

struct Setup {
  explicit Setup(image::Root root);

  image::Root root;
  image::Loader loader;
  uint16_t machine = 0;  // EM_X86_64 or EM_AARCH64
  bool container = false;
  bool jetson = false;
  std::optional<target::Gpu> gpu;     // the first
  std::vector<std::string> pci_gpus;  // their folders under /sys
  std::vector<std::string> models;    // as the kernel module names them
  std::string kernel_module;          // its version: "580.65.06"
  std::string driver_library;         // the file that programs get for libcuda.so.1
  std::vector<Installed> libraries;   // each major version of each of NVIDIA's that programs would find
  std::optional<DriverProbe> probe;   // nothing for another machine's files

  void ask_driver(double seconds);

  bool has_hardware() const { return jetson || !pci_gpus.empty() || !kernel_module.empty(); }
  bool driver_works() const { return probe && probe->outcome.ok(); }
  std::optional<target::Driver> driver() const;
  std::optional<inspect::Platform> platform() const;
};

// "13.0.96" for libcudart.so.13.0.96.
std::string version_in_name(const std::string& path);

// Empty if it is not set.
std::string environment(const char* name);

// Without its line end, or the NUL that ends a property of the device tree.
std::string first_line(const std::string& text);

}  // namespace cuwhy::doctor
