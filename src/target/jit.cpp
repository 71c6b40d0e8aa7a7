#include "target/jit.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace cuwhy::target {
namespace {

// ptxas on the PTX of cuDNN 8.2, on one server core; docs/inspect.md has the method.
constexpr double kBytesPerSecond = 0.82e6, kOutputPerByte = 0.59;

}  // namespace

JitEstimate estimate_jit(uint64_t ptx_bytes, const Gpu& gpu) {
  const double seconds = ptx_bytes / kBytesPerSecond;
  // The driver on a busy server has taken nearly three times as long. A Jetson's factors are assumed.
  const auto [least, most] = gpu.tegra ? std::pair(2.0, 4.0) : std::pair(0.5, 4.0);
  return {seconds * least, seconds * most, static_cast<uint64_t>(ptx_bytes * kOutputPerByte)};
}

std::string to_text(const JitEstimate& estimate) {
  if (estimate.most_seconds < 1.5) return "a second or less";
  const bool minutes = estimate.most_seconds >= 120;
  const double unit = minutes ? 60 : 1;
  return fmt::format("{:.0f} to {:.0f} {}", std::max(1.0, estimate.least_seconds / unit), estimate.most_seconds / unit,
                     minutes ? "minutes" : "seconds");
}

std::string jit_cost(uint64_t ptx_bytes, const Gpu& gpu) {
  return fmt::format("{} of PTX, {}", megabytes(ptx_bytes), to_text(estimate_jit(ptx_bytes, gpu)));
}

std::string megabytes(uint64_t bytes) {
  if (bytes >= 10'000'000'000) return fmt::format("{:.1f} GB", bytes / 1e9);
  if (bytes < 999'000) return fmt::format("{} kB", (bytes + 999) / 1000);
  if (bytes < 9'950'000) return fmt::format("{:.1f} MB", bytes / 1e6);
  return grouped((bytes + 500'000) / 1'000'000) + " MB";
}

}  // namespace cuwhy::target
