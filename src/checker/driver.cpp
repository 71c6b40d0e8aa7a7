#include "checker/driver.h"

#include <dlfcn.h>

#include <atomic>

#include "facts/environment.h"

namespace cuwhy::checker {
namespace {

constinit std::atomic<int> captures = 0;

}  // namespace

void* driver_symbol(const char* name) {
  static void* const driver = dlopen(facts::driver_link, RTLD_LAZY | RTLD_NOLOAD);
  return driver ? dlsym(driver, name) : nullptr;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent)(&context);
  return context;
}

int device_attribute(CUdevice_attribute attribute) {
  CUdevice device = 0;
  if (current_context()) DRIVER(cuCtxGetDevice)(&device);
  int value = 0;
  DRIVER(cuDeviceGetAttribute)(&value, attribute, device);
  return value;
}

int function_attribute(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  DRIVER(cuFuncGetAttribute)(&value, attribute, function);
  return value;
}

OwnWork::OwnWork(CUcontext context)
    : pushed_(context && context != current_context() && DRIVER(cuCtxPushCurrent_v2)(context) == CUDA_SUCCESS) {
  DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_);
}

OwnWork::~OwnWork() {
  DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_);
  CUcontext popped = nullptr;
  if (pushed_) DRIVER(cuCtxPopCurrent_v2)(&popped);
}

void note_capture(bool begins) { captures += begins ? 1 : -1; }
bool any_capture() { return captures > 0; }

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return any_capture() && DRIVER(cuStreamIsCapturing)(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace cuwhy::checker
