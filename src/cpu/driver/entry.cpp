// Entering the driver, starting it, and finding its functions.
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/driver/driver.h"
#include "facts/environment.h"
#include "facts/obstacle.h"
#include "target/statuses.h"

#undef cuGetProcAddress

namespace cuwhy::cpu {
namespace {

constexpr const char* device_count_variable = "CUWHY_GPU_COUNT";
constexpr int max_devices = 16;
constexpr const char* use_a_gpu = "run the program on a GPU, with `--device gpu`";

thread_local bool per_thread_call = false;

// As with NVIDIA's driver, the child of a fork cannot use what its parent started.
constinit std::atomic<bool> forked = false;

[[noreturn]] void cannot_start(const std::string& message, const std::string& remedy) {
  facts::report_obstacle(message, remedy);
  throw Failure{CUDA_ERROR_NO_DEVICE};
}

void reserve_addresses() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    cannot_start("the CPU device needs a processor with AVX2 and FMA", use_a_gpu);
#endif
  try {
    forever<AddressSpace>();
  } catch (const std::bad_alloc&) {
    cannot_start("the CPU device cannot reserve its 5 TiB of addresses", "lift the limit with `ulimit -v unlimited`");
  }
}

int device_count() {
  const char* const text = std::getenv(device_count_variable);
  const long count = text == nullptr ? 1 : std::strtol(text, nullptr, 10);
  if (count < 1 || count > max_devices)
    cannot_start(fmt::format("{} is `{}`", device_count_variable, text), fmt::format("give 1 to {}", max_devices));
  return static_cast<int>(count);
}

// The file of the innermost code on this thread's stack that is not ours.
std::string calling_file() {
  std::array<void*, 32> frames{};
  const int count = backtrace(frames.data(), frames.size());
  for (int index = 0; index < count; ++index) {
    Dl_info info{};
    if (dladdr(frames[index], &info) == 0) continue;
    const std::string_view path = info.dli_fname;
    const std::string_view file = path.substr(path.rfind('/') + 1);
    if (!file.starts_with("libcuda.so") && !file.starts_with("libcuwhy") && path.find("/cuwhy/") == std::string::npos)
      return std::string(file);
  }
  return "the program";
}

CUdriverProcAddressQueryResult find_entry_point(const char* symbol, void** found, int version, cuuint64_t flags) {
  require(symbol != nullptr && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  struct Table {
    std::vector<EntryPoint> rows = entry_points();
  };
  const auto by_name = [](const EntryPoint& row) { return std::string_view(row.name); };
  const auto rows = std::ranges::equal_range(forever<Table>().rows, std::string_view(symbol), {}, by_name);
  deref(found) = nullptr;
  for (const bool per_thread : {false, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM})
    for (const EntryPoint& row : rows)
      if (row.version <= version && row.per_thread == per_thread) *found = reinterpret_cast<void*>(row.function);
  if (*found != nullptr) return CU_GET_PROC_ADDRESS_SUCCESS;
  return rows.empty() ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
}

void describe_status(CUresult number, std::string_view target::Status::* part, const char** text) {
  const target::Status* const status = target::find_status(target::Api::driver, number);
  deref(text) = status == nullptr ? nullptr : (status->*part).data();
  require(status != nullptr);
}

}  // namespace

Driver& driver() {
  auto& state = forever<Driver>();
  require(state.initialized, CUDA_ERROR_NOT_INITIALIZED);
  return state;
}

bool per_thread_default_stream() { return per_thread_call; }

CUresult enter(bool per_thread, void (*body)(const void*), const void* closure) {
  if (forked) return CUDA_ERROR_NOT_INITIALIZED;
  per_thread_call = per_thread;
  try {
    const std::lock_guard lock(forever<Driver>().mutex);
    body(closure);
    return CUDA_SUCCESS;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::exception&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

void unsupported(const std::string& what) {
  facts::report_obstacle(fmt::format("the CPU device does not support {}", what), use_a_gpu);
  throw Failure{CUDA_ERROR_NOT_SUPPORTED};
}

CUresult refuse(const char* function) {
  return enter(false, [&] { unsupported(fmt::format("`{}`", function)); });
}

namespace api {

void cuInit(unsigned flags) {
  require(flags == 0);
  auto& state = forever<Driver>();
  if (state.initialized) return;
  const char* const name = std::getenv(facts::imitated_gpu_variable);
  const Result<target::Gpu> gpu = target::find_gpu(name != nullptr ? name : "h100");
  if (!gpu) cannot_start(gpu.error(), "name one of those");
  reserve_addresses();
  state.gpu = *gpu;
  state.devices.resize(device_count());
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  state.initialized = true;
}

void cuDriverGetVersion(int* version) { deref(version) = CUDA_VERSION; }

void cuGetErrorName(CUresult status, const char** text) { describe_status(status, &target::Status::name, text); }

void cuGetErrorString(CUresult status, const char** text) { describe_status(status, &target::Status::meaning, text); }

void cuGetProcAddress_v2(const char* symbol, void** found, int version, cuuint64_t flags,
                         CUdriverProcAddressQueryResult* outcome) {
  set_if_wanted(outcome, find_entry_point(symbol, found, version, flags));
}

void cuGetProcAddress(const char* symbol, void** found, int version, cuuint64_t flags) {
  require(find_entry_point(symbol, found, version, flags) == CU_GET_PROC_ADDRESS_SUCCESS, CUDA_ERROR_NOT_FOUND);
}

// NVIDIA's compilers ask for a private table and do without it. Its runtime and its other libraries cannot.
void cuGetExportTable(const void** table, const CUuuid*) {
  deref(table) = nullptr;
  const std::string file = calling_file();
  const auto is_caller = [&](std::string_view name) { return file.starts_with(name); };
  require(std::ranges::none_of(std::array{"libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"}, is_caller));
  facts::report_obstacle(
      fmt::format("`{}` holds closed code of NVIDIA's, which runs only on NVIDIA's driver", file),
      fmt::format("{}; or, if it is your own and was stripped, rebuild it unstripped or with `-cudart shared`",
                  use_a_gpu));
  throw Failure{CUDA_ERROR_NOT_SUPPORTED};
}

void cuProfilerStart() { current_context(); }

void cuProfilerStop() { current_context(); }

}  // namespace api
}  // namespace cuwhy::cpu
