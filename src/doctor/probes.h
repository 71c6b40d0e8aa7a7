// What doctor really tries.
#pragma once

#include <span>

#include "doctor/child.h"
#include "inspect/platform.h"

namespace cuwhy::doctor {

struct DriverProbe {
  Outcome outcome;    // its facts are the GPUs' properties
  uint32_t cuda = 0;  // the driver's release, if it got that far
  std::vector<target::Gpu> gpus;
};

DriverProbe probe_driver(double seconds);

// Has the driver compile a kernel, and checks what that computes.
Outcome probe_launch(int device, double seconds);

struct LibraryProbe {
  std::string_view stem;  // "libcudnn"
  void (*work)(Child& child, const std::string& path);
};

// Each makes the library run a kernel on the first GPU, and checks the result.
std::span<const LibraryProbe> library_probes();

}  // namespace cuwhy::doctor
