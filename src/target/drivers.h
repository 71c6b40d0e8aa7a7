// CUDA's releases, their drivers, and the PTX that each driver can compile.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/result.h"

namespace cuwhy::target {

struct Driver {
  uint32_t cuda = 0;    // as cuDriverGetVersion gives it: 12040 for CUDA 12.4
  uint32_t branch = 0;  // of the release's first Linux driver: 550
  uint32_t ptx = 0;     // the newest PTX version that it knows: 84 for `.version 8.4`
};

// Oldest first.
std::span<const Driver> known_drivers();

// By the driver's version ("550", "535.104.05", "r580") or by its CUDA release ("12.4").
Result<Driver> find_driver(std::string_view version);

// A release that we do not know is taken to know the PTX of the nearest older one.
Driver driver_for_cuda(uint32_t cuda);

// The oldest driver that knows this PTX version; null if none does.
const Driver* first_driver_for_ptx(uint32_t ptx);

// The oldest driver that knows this capability; null if none does.
const Driver* first_driver_for_gpu(uint32_t sm);

// The last driver that supports this capability; nothing while new ones still do.
std::optional<Driver> last_driver_for_gpu(uint32_t sm);

std::string cuda_release(uint32_t cuda);    // "12.4"
std::string ptx_version(uint32_t ptx);      // "8.4"
std::string to_text(const Driver& driver);  // "driver 550 (CUDA 12.4)"

}  // namespace cuwhy::target
