#include "target/gpus.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "target/arch.h"

namespace cuwhy::target {
namespace {

// What NVIDIA's programming guide gives for each compute capability.
struct Capability {
  uint32_t sm;
  bool tegra;
  uint32_t threads_per_sm, blocks_per_sm, shared_kib_per_sm, shared_kib_per_block, ki_registers_per_block;
};

constexpr Capability kCapabilities[] = {
    {35, false, 2048, 16, 48, 48, 64},   {37, false, 2048, 16, 112, 48, 64},   {50, false, 2048, 32, 64, 48, 64},
    {52, false, 2048, 32, 96, 48, 64},   {53, true, 2048, 32, 64, 48, 32},     {60, false, 2048, 32, 64, 48, 64},
    {61, false, 2048, 32, 96, 48, 64},   {62, true, 2048, 32, 64, 48, 32},     {70, false, 2048, 32, 96, 96, 64},
    {72, true, 2048, 32, 96, 96, 64},    {75, false, 1024, 16, 64, 64, 64},    {80, false, 2048, 32, 164, 163, 64},
    {86, false, 1536, 16, 100, 99, 64},  {87, true, 1536, 16, 164, 163, 64},   {89, false, 1536, 24, 100, 99, 64},
    {90, false, 2048, 32, 228, 227, 64}, {100, false, 2048, 32, 228, 227, 64}, {103, false, 2048, 32, 228, 227, 64},
    {110, true, 1536, 24, 228, 227, 64}, {120, false, 1536, 24, 100, 99, 64},  {121, false, 1536, 24, 100, 99, 64},
};

constexpr Gpu gpu(std::string_view name, std::string_view product, uint32_t sm, uint32_t multiprocessors,
                  uint64_t gib) {
  const Capability& limits = *std::ranges::find(kCapabilities, sm, &Capability::sm);
  return {.name = name,
          .product = product,
          .sm = sm,
          .tegra = limits.tegra,
          .multiprocessors = multiprocessors,
          .memory_bytes = gib << 30,
          .threads_per_sm = limits.threads_per_sm,
          .blocks_per_sm = limits.blocks_per_sm,
          .shared_bytes_per_sm = limits.shared_kib_per_sm << 10,
          .shared_bytes_per_block = limits.shared_kib_per_block << 10,
          .registers_per_block = limits.ki_registers_per_block << 10};
}

constexpr Gpu kGpus[] = {
    gpu("k40", "Tesla K40m", 35, 15, 12),
    gpu("k80", "Tesla K80", 37, 13, 12),
    gpu("gtx750", "NVIDIA GeForce GTX 750", 50, 4, 1),
    gpu("gtx980", "NVIDIA GeForce GTX 980", 52, 16, 4),
    gpu("nano", "NVIDIA Tegra X1", 53, 1, 4),
    gpu("p100", "Tesla P100-PCIE-16GB", 60, 56, 16),
    gpu("gtx1080", "NVIDIA GeForce GTX 1080", 61, 20, 8),
    gpu("tx2", "NVIDIA Tegra X2", 62, 2, 8),
    gpu("v100", "Tesla V100-SXM2-16GB", 70, 80, 16),
    gpu("xavier", "Xavier", 72, 8, 32),
    gpu("xavier-nx", "Xavier", 72, 6, 8),
    gpu("t4", "Tesla T4", 75, 40, 16),
    gpu("rtx2080", "NVIDIA GeForce RTX 2080", 75, 46, 8),
    gpu("a100", "NVIDIA A100-SXM4-80GB", 80, 108, 80),
    gpu("a30", "NVIDIA A30", 80, 56, 24),
    gpu("rtx3090", "NVIDIA GeForce RTX 3090", 86, 82, 24),
    gpu("rtx3080", "NVIDIA GeForce RTX 3080", 86, 68, 10),
    gpu("rtx3060", "NVIDIA GeForce RTX 3060", 86, 28, 12),
    gpu("a10", "NVIDIA A10", 86, 72, 24),
    gpu("a40", "NVIDIA A40", 86, 84, 48),
    gpu("orin", "Orin", 87, 16, 64),
    gpu("orin-nx", "Orin", 87, 8, 16),
    gpu("orin-nano", "Orin", 87, 8, 8),
    gpu("rtx4090", "NVIDIA GeForce RTX 4090", 89, 128, 24),
    gpu("rtx4080", "NVIDIA GeForce RTX 4080", 89, 76, 16),
    gpu("rtx4070", "NVIDIA GeForce RTX 4070", 89, 46, 12),
    gpu("rtx4060", "NVIDIA GeForce RTX 4060", 89, 24, 8),
    gpu("l4", "NVIDIA L4", 89, 58, 24),
    gpu("l40s", "NVIDIA L40S", 89, 142, 48),
    gpu("h100", "NVIDIA H100 80GB HBM3", 90, 132, 80),
    gpu("h200", "NVIDIA H200", 90, 132, 140),
    gpu("gh200", "NVIDIA GH200 480GB", 90, 132, 96),
    gpu("b200", "NVIDIA B200", 100, 148, 180),
    gpu("b300", "NVIDIA B300", 103, 148, 270),
    gpu("thor", "NVIDIA Thor", 110, 20, 128),
    gpu("rtx5090", "NVIDIA GeForce RTX 5090", 120, 170, 32),
    gpu("rtx5080", "NVIDIA GeForce RTX 5080", 120, 84, 16),
    gpu("gb10", "NVIDIA GB10", 121, 48, 128),
};

// "RTX 4090" and "orin_nx" are understood too.
std::string folded(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (c != ' ' && c != '-' && c != '_') letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

}  // namespace

std::span<const Gpu> known_gpus() { return kGpus; }

Result<Gpu> find_gpu(std::string_view name) {
  const std::optional<Arch> arch = parse_arch(name);
  const std::string wanted = folded(name);
  std::vector<std::string_view> names;
  for (const Gpu& known : kGpus) {
    if (arch ? known.sm == arch->sm : folded(known.name) == wanted) return known;
    names.push_back(known.name);
  }
  return failure(fmt::format("unknown GPU `{}`; give one of {}, or the capability of one, such as sm_87", name,
                             fmt::join(names, ", ")));
}

Gpu gpu_with_capability(uint32_t sm) {
  Gpu nearest = kGpus[0];
  for (const Gpu& known : kGpus) {
    if (known.sm > nearest.sm && known.sm <= sm) nearest = known;
  }
  if (nearest.sm != sm) {
    nearest.name = "unlisted";
    nearest.product = "NVIDIA GPU";
    nearest.sm = sm;
    nearest.tegra = false;
  }
  return nearest;
}

}  // namespace cuwhy::target
