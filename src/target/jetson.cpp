#include "target/jetson.h"

#include <cstdio>
#include <string>

namespace cuwhy::target {
namespace {

constexpr JetPack kJetPacks[] = {
    {"JetPack 4", 3200, 10020, 10020, 53, 72, "8.2"},    {"JetPack 5", 3400, 11040, 12020, 72, 87, "8.6"},
    {"JetPack 6.0", 3600, 12020, 12090, 87, 87, "8.9"},  {"JetPack 6.1 or 6.2", 3604, 12060, 12090, 87, 87, "9.3"},
    {"JetPack 7", 3800, 13000, 13030, 110, 110, "9.12"},
};

constexpr std::pair<std::string_view, uint32_t> kChips[] = {
    {"tegra210", 53}, {"tegra186", 62}, {"tegra194", 72}, {"tegra234", 87}, {"tegra264", 110}};

}  // namespace

const JetPack* jetpack_of_release(std::string_view release) {
  unsigned major = 0, revision = 0;
  if (std::sscanf(std::string(release).c_str(), "# R%3u (release), REVISION: %2u", &major, &revision) != 2)
    return nullptr;
  const JetPack* found = nullptr;
  for (const JetPack& jetpack : kJetPacks) {
    if (jetpack.linux_release <= major * 100 + revision) found = &jetpack;
  }
  return found;
}

const JetPack& likely_jetpack(const Gpu& gpu, uint32_t cuda) {
  const JetPack* found = nullptr;
  for (const JetPack& jetpack : kJetPacks) {
    const bool supports = jetpack.oldest_sm <= gpu.sm && gpu.sm <= jetpack.newest_sm;
    if (supports && (!found || cuda == 0 || jetpack.cuda <= cuda)) found = &jetpack;
  }
  return found ? *found : std::end(kJetPacks)[-1];
}

std::optional<Gpu> jetson_of_device_tree(std::string_view compatible) {
  for (const auto& [chip, sm] : kChips) {
    if (compatible.find(chip) != std::string_view::npos) return gpu_with_capability(sm);
  }
  return std::nullopt;
}

}  // namespace cuwhy::target
