#pragma once

#include "run/program.h"

namespace cuwhy::run {

struct Device {
  bool is_cpu = false;
  std::string driver;    // NVIDIA's library; empty for the CPU device
  std::string imitated;  // the CPU device's GPU, as --gpu names it
};

// `choice` is "auto", "gpu" or "cpu". `gpu` may be empty.
Outcome<Device> choose_device(const std::string& choice, const std::string& gpu, const std::string& program);

}  // namespace cuwhy::run
