// On a Jetson the driver, CUDA and cuDNN all come with JetPack, so what can be installed depends on its release.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "target/gpus.h"

namespace cuwhy::target {

struct JetPack {
  std::string_view name;                  // "JetPack 5"
  uint32_t linux_release = 0;             // of Jetson Linux, times 100 with its revision: 3604 for R36.4
  uint32_t cuda = 0;                      // that it comes with
  uint32_t newest_cuda = 0;               // with NVIDIA's CUDA upgrade package
  uint32_t oldest_sm = 0, newest_sm = 0;  // of the boards that it supports
  std::string_view cudnn;
};

// NVIDIA has built nvJPEG for Tegra since this release.
inline constexpr uint32_t kFirstTegraNvjpeg = 12010;

// From the text of /etc/nv_tegra_release.
const JetPack* jetpack_of_release(std::string_view release);

// The newest that supports this Jetson and does not come with a newer CUDA than `cuda`, which is 0 if unknown.
const JetPack& likely_jetpack(const Gpu& gpu, uint32_t cuda);

// From the device tree's `compatible` property, which names the chip.
std::optional<Gpu> jetson_of_device_tree(std::string_view compatible);

}  // namespace cuwhy::target
