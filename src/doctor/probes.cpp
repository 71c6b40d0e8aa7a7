// The libraries' headers are not needed to build cuwhy, so their handles are `void*` here and their enums are `int`.
#include "doctor/probes.h"

#include <cuda.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "doctor/properties.h"

namespace cuwhy::doctor {
namespace {

using target::Api;

constexpr int kCount = 32;

constexpr const char* kKernel = R"(.version 6.0
.target sm_30
.address_size 64
.visible .entry twice(.param .u64 values) {
  .reg .b32 index;
  .reg .b64 base, at;
  .reg .f32 value;
  ld.param.u64 base, [values];
  mov.u32 index, %tid.x;
  mad.wide.u32 at, index, 4, base;
  ld.f32 value, [at];
  add.f32 value, value, value;
  st.f32 [at], value;
  ret;
}
)";

// A current context, and in it an array of ones for a kernel to double.
class Bench {
 public:
  Bench(Child& child, int device) : driver(child.open("libcuda.so.1", Api::driver)) {
    CUcontext context = nullptr;
    driver("cuInit", 0U);
    driver("cuDevicePrimaryCtxRetain", &context, device);
    driver("cuCtxSetCurrent", context);
    std::array<float, kCount * kCount> ones;
    ones.fill(1);
    driver("cuMemAlloc_v2", &values, sizeof ones);
    driver("cuMemcpyHtoD_v2", values, ones.data(), sizeof ones);
  }

  void expect_doubled() const {
    std::array<float, kCount> result = {};
    driver("cuCtxSynchronize");
    driver("cuMemcpyDtoH_v2", result.data(), values, sizeof result);
    if (std::ranges::count(result, 2.0F) != kCount) driver.child.end(Outcome::End::wrong_result);
  }

  Child::Library driver;
  CUdeviceptr values = 0;
};

void try_cublas(Child& child, const std::string& path) {
  const Bench bench(child, 0);
  const Child::Library cublas = child.open(path, Api::cublas);
  void* handle = nullptr;
  const float two = 2;
  cublas("cublasCreate_v2", &handle);
  cublas("cublasSscal_v2", handle, kCount, &two, bench.values, 1);
  bench.expect_doubled();
}

void try_cudnn(Child& child, const std::string& path) {
  const Bench bench(child, 0);
  const Child::Library cudnn = child.open(path, Api::cudnn);
  constexpr int kNchw = 0, kFloat = 0;
  void *handle = nullptr, *tensor = nullptr;
  const float two = 2;
  cudnn("cudnnCreate", &handle);
  cudnn("cudnnCreateTensorDescriptor", &tensor);
  cudnn("cudnnSetTensor4dDescriptor", tensor, kNchw, kFloat, 1, 1, 1, kCount);
  cudnn("cudnnScaleTensor", handle, tensor, bench.values, &two);
  bench.expect_doubled();
}

void try_nvjpeg(Child& child, const std::string& path) {
  const Bench bench(child, 0);
  const Child::Library nvjpeg = child.open(path, Api::nvjpeg);
  constexpr int kFullChroma = 0;
  const struct {
    CUdeviceptr channel[4];
    size_t pitch[4];
  } image = {{bench.values, bench.values, bench.values}, {kCount, kCount, kCount}};
  void *handle = nullptr, *state = nullptr, *options = nullptr, *const stream = nullptr;
  size_t length = 0;
  nvjpeg("nvjpegCreateSimple", &handle);
  nvjpeg("nvjpegEncoderStateCreate", handle, &state, stream);
  nvjpeg("nvjpegEncoderParamsCreate", handle, &options, stream);
  nvjpeg("nvjpegEncoderParamsSetSamplingFactors", options, kFullChroma, stream);
  nvjpeg("nvjpegEncodeYUV", handle, state, options, &image, kFullChroma, kCount, kCount, stream);
  nvjpeg("nvjpegEncodeRetrieveBitstream", handle, state, static_cast<void*>(nullptr), &length, stream);
  bench.driver("cuCtxSynchronize");
  if (length == 0) child.end(Outcome::End::wrong_result);
}

constexpr LibraryProbe kLibraryProbes[] = {
    {"libcublas", try_cublas}, {"libcudnn", try_cudnn}, {"libnvjpeg", try_nvjpeg}};

void query_driver(Child& child) {
  const Child::Library driver = child.open("libcuda.so.1", Api::driver);
  int version = 0, count = 0;
  driver.attempt("cuDriverGetVersion", &version);
  child.say("version", std::to_string(version));
  driver("cuInit", 0U);
  driver("cuDeviceGetCount", &count);
  if (count == 0) child.end(Outcome::End::refused, CUDA_ERROR_NO_DEVICE);
  for (int device = 0; device < count; ++device) say_properties(driver, device, count);
}

// The one that we know by this name, or else the usual one of its capability.
target::Gpu identify(const std::string& product, uint32_t sm) {
  for (const target::Gpu& gpu : target::known_gpus()) {
    if (gpu.sm == sm && gpu.product == product) return gpu;
  }
  target::Gpu gpu = target::gpu_with_capability(sm);
  if (!gpu.tegra) gpu.name = "this GPU";
  return gpu;
}

}  // namespace

DriverProbe probe_driver(double seconds) {
  DriverProbe probe = {run_in_child(seconds, query_driver)};
  probe.cuda = std::strtoul(probe.outcome.fact("version").c_str(), nullptr, 10);
  std::erase_if(probe.outcome.facts, [](const Fact& fact) { return fact.key == "version"; });
  for (unsigned major = 0, minor = 0;;) {
    const auto property = [&](std::string_view name) {
      return probe.outcome.fact(fmt::format("GPU {}/{}", probe.gpus.size(), name));
    };
    if (std::sscanf(property("compute capability").c_str(), "%3u.%1u", &major, &minor) != 2) return probe;
    probe.gpus.push_back(identify(property("name"), major * 10 + minor));
  }
}

Outcome probe_launch(int device, double seconds) {
  return run_in_child(seconds, [&](Child& child) {
    Bench bench(child, device);
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    void* arguments[] = {&bench.values};
    bench.driver("cuModuleLoadData", &module, kKernel);
    bench.driver("cuModuleGetFunction", &kernel, module, "twice");
    bench.driver("cuLaunchKernel", kernel, 1U, 1U, 1U, unsigned{kCount}, 1U, 1U, 0U, CUstream{}, &arguments[0],
                 static_cast<void**>(nullptr));
    bench.expect_doubled();
  });
}

std::span<const LibraryProbe> library_probes() { return kLibraryProbes; }

}  // namespace cuwhy::doctor
