// The driver beneath the layer: NVIDIA's, or the CPU device. The checker's own calls go straight to it.
#pragma once

#include <cuda.h>

#include <functional>

namespace cuwhy::checker {

// Null if the driver has no such function.
void* driver_symbol(const char* name);

template <class... Args>
auto driver_function(const char* name, CUresult (* /*declared*/)(Args...)) -> CUresult (*)(Args...) {
  void* symbol = driver_symbol(name);
  return symbol ? reinterpret_cast<CUresult (*)(Args...)>(symbol) : [](Args...) { return CUDA_ERROR_NOT_SUPPORTED; };
}

// DRIVER(cuMemAlloc_v2)(&address, bytes). The name is the exported one.
#define DRIVER(name)                                                                            \
  [] {                                                                                          \
    static const auto function = ::cuwhy::checker::driver_function(#name, decltype(&::name){}); \
    return function;                                                                            \
  }()

// Null if there is none.
CUcontext current_context();
int device_attribute(CUdevice_attribute attribute);  // of the current context's device, or of the first

int function_attribute(CUfunction function, CUfunction_attribute attribute);

// Makes a context current for our own work, and keeps that work from upsetting a stream capture on any thread.
class OwnWork {
 public:
  explicit OwnWork(CUcontext context);
  OwnWork(const OwnWork&) = delete;
  ~OwnWork();

 private:
  bool pushed_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Captures are counted so that nothing asks about them while there are none. A wait for a whole context would end one.
void note_capture(bool begins);
bool any_capture();
bool is_capturing(CUstream stream);

}  // namespace cuwhy::checker
