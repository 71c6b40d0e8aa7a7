#include "target/drivers.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "support/text.h"
#include "target/jetson.h"

namespace cuwhy::target {
namespace {

// From the PTX manual's release history and the toolkit's release notes.
constexpr Driver kDrivers[] = {
    {9000, 384, 60},  {9010, 390, 61},  {9020, 396, 62},  {10000, 410, 63}, {10010, 418, 64}, {10020, 440, 65},
    {11000, 450, 70}, {11010, 455, 71}, {11020, 460, 72}, {11030, 465, 73}, {11040, 470, 74}, {11050, 495, 75},
    {11060, 510, 76}, {11070, 515, 77}, {11080, 520, 78}, {12000, 525, 80}, {12010, 530, 81}, {12020, 535, 82},
    {12030, 545, 83}, {12040, 550, 84}, {12050, 555, 85}, {12060, 560, 85}, {12070, 565, 86}, {12080, 570, 87},
    {12090, 575, 88}, {13000, 580, 90}, {13010, 590, 91}, {13020, 595, 92}, {13030, 610, 93},
};

// The PTX version that introduced each capability. Those before sm_72 are older than our oldest driver.
constexpr std::pair<uint32_t, uint32_t> kFirstPtx[] = {{72, 61}, {75, 63},  {80, 70},  {86, 71},  {87, 74},  {89, 78},
                                                       {90, 78}, {100, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88}};

const Driver* newest_up_to(uint32_t Driver::* field, uint32_t value) {
  const Driver* after = std::ranges::upper_bound(kDrivers, value, {}, field);
  return after == kDrivers ? nullptr : after - 1;
}

}  // namespace

std::span<const Driver> known_drivers() { return kDrivers; }

Result<Driver> find_driver(std::string_view version) {
  const auto unknown = [&] {
    return failure(fmt::format(
        "unknown driver `{}`; give its version (550, 535.104.05) or its CUDA release (12.4), from 384 or 9.0 on",
        version));
  };
  std::vector<uint32_t> numbers;
  for (const std::string_view part : split(version.substr(version.starts_with('r') ? 1 : 0), '.')) {
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(part.begin(), part.end(), number);
    if (error != std::errc() || end != part.end()) return unknown();
    numbers.push_back(number);
  }
  if (numbers.empty()) return unknown();
  if (const Driver* driver = newest_up_to(&Driver::branch, numbers[0]); driver && numbers[0] < 1000) {
    return Driver{driver->cuda, numbers[0], driver->ptx};
  }
  const uint32_t cuda = numbers[0] * 1000 + (numbers.size() > 1 ? numbers[1] * 10 : 0);
  if (std::ranges::find(kDrivers, cuda, &Driver::cuda) == std::end(kDrivers)) return unknown();
  return driver_for_cuda(cuda);
}

Driver driver_for_cuda(uint32_t cuda) {
  const Driver* known = newest_up_to(&Driver::cuda, cuda);
  return known ? Driver{cuda, known->branch, known->ptx} : Driver{.cuda = cuda};
}

const Driver* first_driver_for_ptx(uint32_t ptx) {
  const Driver* driver = std::ranges::lower_bound(kDrivers, ptx, {}, &Driver::ptx);
  return driver == std::end(kDrivers) ? nullptr : driver;
}

const Driver* first_driver_for_gpu(uint32_t sm) {
  if (sm < kFirstPtx[0].first) return kDrivers;
  for (const auto& [known, ptx] : kFirstPtx) {
    if (known == sm) return first_driver_for_ptx(ptx);
  }
  return nullptr;
}

std::optional<Driver> last_driver_for_gpu(uint32_t sm) {
  if (sm >= 75) return std::nullopt;
  if (const Gpu gpu = gpu_with_capability(sm); gpu.tegra) return driver_for_cuda(likely_jetpack(gpu, 0).newest_cuda);
  return driver_for_cuda(sm < 50 ? 11040 : 13000);
}

std::string cuda_release(uint32_t cuda) { return fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10); }

std::string ptx_version(uint32_t ptx) { return fmt::format("{}.{}", ptx / 10, ptx % 10); }

std::string to_text(const Driver& driver) {
  return fmt::format("driver {} (CUDA {})", driver.branch, cuda_release(driver.cuda));
}

}  // namespace cuwhy::target
