// Reaching the driver, and keeping each thread's last error.
#include <dlfcn.h>

#include <string>
#include <utility>

#include "cudart/runtime.h"
#include "facts/obstacle.h"
#include "target/statuses.h"

namespace cuwhy::cudart {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local bool per_thread_call = false;

const char* status_text(cudaError_t number, std::string_view target::Status::* part) {
  const target::Status* const status = target::find_status(target::Api::runtime, number);
  return status == nullptr ? "unrecognized error code" : (status->*part).data();
}

void find_entry_point(const char* symbol, void** found, unsigned version, unsigned long long flags,
                      cudaDriverEntryPointQueryResult* outcome) {
  if (flags == cudaEnableDefault && per_thread_call) flags = cudaEnablePerThreadDefaultStream;
  CU_ON_DRIVER(cuGetProcAddress, symbol, found, version, flags, outcome);
}

}  // namespace

void* DriverFunction::find() {
  std::atomic<void*>& known = found[per_thread_call ? 1 : 0];
  if (known != nullptr) return known;
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  require(library != nullptr, cudaErrorInsufficientDriver);
  void* function = nullptr;
  for (const char* suffix : {"_ptsz", "_ptds"})
    if (per_thread_call && function == nullptr) function = dlsym(library, (std::string(name) + suffix).c_str());
  if (function == nullptr) function = dlsym(library, name);
  require(function != nullptr, cudaErrorCallRequiresNewerDriver);
  return known = function;
}

cudaError_t enter(bool per_thread, void (*body)(const void*), const void* closure) {
  per_thread_call = per_thread;
  cudaError_t status = cudaErrorMemoryAllocation;
  try {
    body(closure);
    return cudaSuccess;
  } catch (const Failure& failure) {
    status = failure.status;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `status` says it
  }
  if (status != cudaErrorNotReady) last_error = status;
  return status;
}

cudaError_t refuse(const char* function) {
  return enter(false, [&] {
    facts::report_obstacle(std::string("the CPU device does not support `") + function + "`",
                           "run the program on a GPU, with `--device gpu`");
    throw Failure{cudaErrorNotSupported};
  });
}

CUWHY_EXPORT cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

CUWHY_EXPORT cudaError_t cudaPeekAtLastError() { return last_error; }

CUWHY_EXPORT const char* cudaGetErrorName(cudaError_t status) { return status_text(status, &target::Status::name); }

CUWHY_EXPORT const char* cudaGetErrorString(cudaError_t status) {
  return status_text(status, &target::Status::meaning);
}

namespace api {

void cudaDriverGetVersion(int* version) { check(CU_STATUS(cuDriverGetVersion, version)); }

void cudaRuntimeGetVersion(int* version) { deref(version) = CUDART_VERSION; }

void cudaGetDriverEntryPoint(const char* symbol, void** found, unsigned long long flags,
                             cudaDriverEntryPointQueryResult* outcome) {
  find_entry_point(symbol, found, CUDART_VERSION, flags, outcome);
}

void cudaGetDriverEntryPointByVersion(const char* symbol, void** found, unsigned version, unsigned long long flags,
                                      cudaDriverEntryPointQueryResult* outcome) {
  find_entry_point(symbol, found, version, flags, outcome);
}

void cudaProfilerStart() { current_context(); }

void cudaProfilerStop() { current_context(); }

}  // namespace api
}  // namespace cuwhy::cudart
