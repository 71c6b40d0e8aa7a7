// Enough of libcuda and cuBLAS for `cuwhy doctor`. STAND_IN="FUNCTION STATUS" makes that function fail; in place of a
// status, "hang", "crash" and "idle" do what they say.
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* order_for(const char* function) {
  const char* order = getenv("STAND_IN");
  return order && strncmp(order, function, strlen(function)) == 0 ? order + strlen(function) + 1 : "";
}

static int status_of(const char* function) {
  const char* order = order_for(function);
  if (strcmp(order, "hang") == 0) pause();
  if (strcmp(order, "crash") == 0) raise(SIGSEGV);
  return (int)strtol(order, NULL, 10);
}

static void scale(const char* function, float* values, unsigned count, float factor) {
  for (unsigned i = 0; i < count && strcmp(order_for(function), "idle") != 0; ++i) values[i] *= factor;
}

#define FUNCTION(name, parameters, work) \
  int name parameters {                  \
    work;                                \
    return status_of(#name);             \
  }

FUNCTION(cuInit, (), )
FUNCTION(cuDriverGetVersion, (int* version), *version = 13000)
FUNCTION(cuDeviceGetCount, (int* count), *count = 1)
FUNCTION(cuDeviceGetName, (char* name, int size), strncpy(name, "NVIDIA H200", size))
FUNCTION(cuDeviceTotalMem_v2, (size_t* bytes), *bytes = (size_t)140 << 30)
// The multiprocessors, and the two parts of the compute capability.
FUNCTION(cuDeviceGetAttribute, (int* value, int which), *value = which == 16 ? 132 : which == 75 ? 9 : 0)
FUNCTION(cuDevicePrimaryCtxRetain, (), )
FUNCTION(cuCtxSetCurrent, (), )
FUNCTION(cuCtxSynchronize, (), )
FUNCTION(cuMemAlloc_v2, (void** memory, size_t size), *memory = malloc(size))
FUNCTION(cuMemcpyHtoD_v2, (void* to, const void* from, size_t size), memcpy(to, from, size))
FUNCTION(cuMemcpyDtoH_v2, (void* to, const void* from, size_t size), memcpy(to, from, size))
FUNCTION(cuModuleLoadData, (), )
FUNCTION(cuModuleGetFunction, (), )
FUNCTION(cuLaunchKernel,
         (void* kernel, int gx, int gy, int gz, unsigned threads, int by, int bz, int shared, void* stream,
          float*** arguments),
         scale("cuLaunchKernel", *arguments[0], threads, 2))
FUNCTION(cublasCreate_v2, (), )
FUNCTION(cublasSscal_v2, (void* handle, int count, const float* factor, float* values),
         scale("cublasSscal_v2", values, count, *factor))
