#include "doctor/properties.h"

#include <cuda.h>
#include <fmt/format.h>

#include <array>

#include "support/text.h"

namespace cuwhy::doctor {
namespace {

// In `format`, "{}" stands for the next attribute as a number, and the whole of "?" for it as yes or no.
struct Property {
  std::string_view name, format;
  std::array<CUdevice_attribute, 3> attributes;
  int divisor = 1;
};

#define A(name) CU_DEVICE_ATTRIBUTE_##name
constexpr Property kProperties[] = {
    {"compute capability", "{}.{}", {A(COMPUTE_CAPABILITY_MAJOR), A(COMPUTE_CAPABILITY_MINOR)}},
    {"multiprocessors", "{}", {A(MULTIPROCESSOR_COUNT)}},
    {"clocks", "{} MHz, memory {} MHz", {A(CLOCK_RATE), A(MEMORY_CLOCK_RATE)}, 1000},
    {"memory bus", "{} bits", {A(GLOBAL_MEMORY_BUS_WIDTH)}},
    {"L2 cache", "{} KiB", {A(L2_CACHE_SIZE)}, 1024},
    {"constant memory", "{} KiB", {A(TOTAL_CONSTANT_MEMORY)}, 1024},
    {"shared memory",
     "{} KiB a block ({} on request), {} a multiprocessor",
     {A(MAX_SHARED_MEMORY_PER_BLOCK), A(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), A(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)},
     1024},
    {"registers", "{} a block", {A(MAX_REGISTERS_PER_BLOCK)}},
    {"threads",
     "{} a warp, {} a block, {} a multiprocessor",
     {A(WARP_SIZE), A(MAX_THREADS_PER_BLOCK), A(MAX_THREADS_PER_MULTIPROCESSOR)}},
    {"largest block", "{} x {} x {}", {A(MAX_BLOCK_DIM_X), A(MAX_BLOCK_DIM_Y), A(MAX_BLOCK_DIM_Z)}},
    {"largest grid", "{} x {} x {}", {A(MAX_GRID_DIM_X), A(MAX_GRID_DIM_Y), A(MAX_GRID_DIM_Z)}},
    {"largest 1D and 2D texture",
     "{}; {} x {}",
     {A(MAXIMUM_TEXTURE1D_WIDTH), A(MAXIMUM_TEXTURE2D_WIDTH), A(MAXIMUM_TEXTURE2D_HEIGHT)}},
    {"largest 3D texture",
     "{} x {} x {}",
     {A(MAXIMUM_TEXTURE3D_WIDTH), A(MAXIMUM_TEXTURE3D_HEIGHT), A(MAXIMUM_TEXTURE3D_DEPTH)}},
    {"largest layered 1D texture",
     "{}, {} layers",
     {A(MAXIMUM_TEXTURE1D_LAYERED_WIDTH), A(MAXIMUM_TEXTURE1D_LAYERED_LAYERS)}},
    {"largest layered 2D texture",
     "{} x {}, {} layers",
     {A(MAXIMUM_TEXTURE2D_LAYERED_WIDTH), A(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT), A(MAXIMUM_TEXTURE2D_LAYERED_LAYERS)}},
    {"alignment in bytes", "textures {}, surfaces {}", {A(TEXTURE_ALIGNMENT), A(SURFACE_ALIGNMENT)}},
    {"largest pitch", "{} bytes", {A(MAX_PITCH)}},
    {"copy engines", "{}", {A(ASYNC_ENGINE_COUNT)}},
    {"time limit on kernels", "?", {A(KERNEL_EXEC_TIMEOUT)}},
    {"shares the host's memory", "?", {A(INTEGRATED)}},
    {"maps pinned memory", "?", {A(CAN_MAP_HOST_MEMORY)}},
    {"ECC", "?", {A(ECC_ENABLED)}},
    {"unified addressing", "?", {A(UNIFIED_ADDRESSING)}},
    {"managed memory", "?", {A(MANAGED_MEMORY)}},
    {"concurrent managed access", "?", {A(CONCURRENT_MANAGED_ACCESS)}},
    {"concurrent kernels", "?", {A(CONCURRENT_KERNELS)}},
    {"compute preemption", "?", {A(COMPUTE_PREEMPTION_SUPPORTED)}},
    {"cooperative launch", "?", {A(COOPERATIVE_LAUNCH)}},
    {"PCI address", "{:04x}:{:02x}:{:02x}", {A(PCI_DOMAIN_ID), A(PCI_BUS_ID), A(PCI_DEVICE_ID)}},
};
#undef A

constexpr std::string_view kComputeModes[] = {"default", "exclusive thread", "prohibited", "exclusive process"};

// Floating-point lanes of one multiprocessor, from the programming guide's table of throughput.
int cores_per_multiprocessor(int major, int minor) {
  if (major == 3) return 192;
  return major == 7 || (minor == 0 && (major == 6 || major == 8)) ? 64 : 128;
}

}  // namespace

void say_properties(const Child::Library& driver, int device, int device_count) {
  const auto say = [&](std::string_view name, const std::string& value) {
    driver.child.say(fmt::format("GPU {}/{}", device, name), value);
  };
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.attempt("cuDeviceGetAttribute", &value, which, device);
    return value;
  };
  std::array<char, 256> name = {};
  driver("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  say("name", name.data());
  size_t memory = 0;
  driver("cuDeviceTotalMem_v2", &memory, device);
  say("memory", grouped(memory >> 20) + " MiB");
  for (const auto& [label, format, attributes, divisor] : kProperties) {
    std::array<int, 3> values = {};
    for (size_t i = 0; i < values.size() && attributes[i] != 0; ++i) values[i] = attribute(attributes[i]) / divisor;
    say(label, format == "?" ? (values[0] ? "yes" : "no")
                             : fmt::format(fmt::runtime(format), values[0], values[1], values[2]));
  }
  say("CUDA cores", grouped(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                            cores_per_multiprocessor(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR))));
  say("compute mode",
      std::string(kComputeModes[attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) % std::size(kComputeModes)]));
  std::vector<int> peers;
  for (int other = 0; other < device_count; ++other) {
    int reaches = 0;
    if (other != device) driver.attempt("cuDeviceCanAccessPeer", &reaches, device, other);
    if (reaches) peers.push_back(other);
  }
  if (device_count > 1) say("peer access to", peers.empty() ? "none" : fmt::format("GPU {}", fmt::join(peers, ", ")));
}

}  // namespace cuwhy::doctor
