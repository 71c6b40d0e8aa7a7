#pragma once

#include <cstdlib>
#include <functional>
#include <string>

#include "image/module.h"
#include "image/root.h"
#include "target/jetson.h"

namespace cuwhy::inspect {

// The machine that a binary is meant to run on.
struct Platform {
  image::Machine machine;
  bool driver_is_assumed = false;            // to be the last that supports this GPU
  const target::JetPack* jetpack = nullptr;  // on a Jetson: the one installed, or else the likely one
  uint64_t jit_cache_bytes = 0;

  // "orin (sm_87), driver 540 (CUDA 12.6)"
  std::string describe() const;
};

// `root` gives a Jetson's JetPack, and with it the driver unless that is known.
Platform make_platform(const target::Gpu& gpu, std::optional<target::Driver> driver, const image::Root* root = nullptr);

// Takes CUDA_FORCE_PTX_JIT, CUDA_CACHE_DISABLE and CUDA_CACHE_MAXSIZE from an environment, given as its getenv.
void apply_environment(Platform& platform, const std::function<const char*(const char*)>& variable = getenv);

}  // namespace cuwhy::inspect
