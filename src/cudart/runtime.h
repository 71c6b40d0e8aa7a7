// The runtime API, as calls of whichever libcuda.so.1 is in the process.
//
// The functions in namespace `api` are the entry points. They return nothing and throw their status;
// cpu/entry_points.py finds them and writes the exported functions around them.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <type_traits>

// For the few entry points that do not return a status.
// The checking layer writes a jump over some of the entry points.
#define CUWHY_EXPORT extern "C" [[gnu::visibility("default"), gnu::patchable_function_entry(16)]]

namespace cuwhy::cudart {

struct Failure {
  cudaError_t status;
};

inline void require(bool condition, cudaError_t status = cudaErrorInvalidValue) {
  if (!condition) throw Failure{status};
}

// The two APIs number their statuses alike.
inline void check(CUresult status) { require(status == CUDA_SUCCESS, static_cast<cudaError_t>(status)); }

template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

// Runs an entry point's body, and keeps what it throws as the thread's last error.
cudaError_t enter(bool per_thread, void (*body)(const void*), const void* closure);

template <class Body>
cudaError_t enter(bool per_thread, const Body& body) {
  return enter(per_thread, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

cudaError_t refuse(const char* function);

// Looked up when first called: in its per-thread version if the running entry point is one.
struct DriverFunction {
  const char* name;
  std::array<std::atomic<void*>, 2> found{};

  void* find();
};

// The runtime's handles, enumerations and plain structures are the driver's under other names.
template <class To, class From>
To as(From value) {
  if constexpr (std::is_class_v<To>) {
    return __builtin_bit_cast(To, value);
  } else if constexpr (std::is_null_pointer_v<From> || !(std::is_pointer_v<To> || std::is_pointer_v<From>)) {
    return static_cast<To>(value);
  } else {
    return (To)value;
  }
}

template <class Function>
struct DriverCall;

template <class... Parameter>
struct DriverCall<CUresult(Parameter...)> {
  DriverFunction& function;

  template <class... Argument>
  CUresult operator()(Argument... arguments) const {
    return reinterpret_cast<CUresult (*)(Parameter...)>(function.find())(as<Parameter>(arguments)...);
  }
};

#define CUWHY_TEXT(name) #name

// Calls the driver and gives its status. The name is expanded first, as cuda.h versions it.
#define CU_STATUS(name, ...)                                    \
  DriverCall<decltype(::name)>{[]() -> DriverFunction& {        \
    static constinit DriverFunction function{CUWHY_TEXT(name)}; \
    return function;                                            \
  }()}(__VA_ARGS__)

// The same, but it throws a failure: with the driver started, and with a context too.
#define CU_ON_DRIVER(name, ...) (start_driver(), check(CU_STATUS(name, __VA_ARGS__)))
#define CU(name, ...) (current_context(), check(CU_STATUS(name, __VA_ARGS__)))

void start_driver();
// Makes the primary context of the thread's device current, if none is.
CUcontext current_context();
CUcontext primary_context(int device);

// The kernel behind the address of a __global__ function. A CUkernel or CUfunction stands for itself.
CUfunction function_for(const void* kernel);
// The same, as a function of the current context.
CUfunction loaded_function(const void* function);
const void* host_function_for(CUfunction function, CUkernel kernel);

// The module, in the current context, of what __cudaRegisterFatBinary gave.
CUmodule module_of(void** image);

// Where the part of a __device__ or __constant__ variable lies.
void* symbol_address(const void* symbol, size_t offset, size_t size);

CUDA_MEMCPY3D translated(const cudaMemcpy3DParms& copy);
CUDA_MEMCPY3D linear_copy(void* to, const void* from, size_t size, cudaMemcpyKind kind);
CUDA_MEMCPY3D copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset, cudaMemcpyKind kind);
CUDA_MEMCPY3D copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind);

// The bytes of one element of the array; 1 for null.
size_t element_size(cudaArray_const_t array);

void set_format(const cudaChannelFormatDesc& channels, CUarray_format& format, unsigned& count);
CUDA_TEXTURE_DESC translated(const cudaTextureDesc& from, const cudaChannelFormatDesc& channels);

// A launch sees what the program has changed in a texture reference since it was bound.
void update_texture_references();
void forget_references_of(void** image);

// The entry points that those of earlier releases build on.
namespace api {
void cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function);
void cudaGetDriverEntryPointByVersion(const char* symbol, void** found, unsigned version, unsigned long long flags,
                                      cudaDriverEntryPointQueryResult* outcome);
void cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t surface);
void cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t texture);
void cudaGraphAddNode(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after,
                      const cudaGraphEdgeData* data, size_t count, cudaGraphNodeParams* node);
void cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
                      cudaStream_t stream);
}  // namespace api

}  // namespace cuwhy::cudart
