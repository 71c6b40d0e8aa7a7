// The calls that took other arguments before CUDA 13, or that it has dropped. The checking layer sends a runtime of
// CUDA 11 to the names that end in _cuda11, and one of CUDA 11 or 12 to those that end in _cuda12.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

CUmemLocation location_of(int device) {
  return device == cudaCpuDeviceId ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST, 0}
                                   : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, device};
}

// CUDA 13 calls such a shape an invalid value.
void require_possible_shape(dim3 grid, dim3 block) {
  int device = 0;
  CU(cuCtxGetDevice, &device);
  const auto fits = [&](uint64_t size, int limit_name) {
    int limit = 0;
    CU(cuDeviceGetAttribute, &limit, limit_name, device);
    return size != 0 && std::cmp_less_equal(size, limit);
  };
  for (int limit = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X;
       const unsigned size : {block.x, block.y, block.z, grid.x, grid.y, grid.z})
    require(fits(size, limit++), cudaErrorInvalidConfiguration);
  require(fits(uint64_t{block.x} * block.y * block.z, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          cudaErrorInvalidConfiguration);
}

void launch(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  update_texture_references();
  try {
    api::cudaLaunchKernel(function, grid, block, arguments, shared, stream);
  } catch (const Failure& failure) {
    if (failure.status == cudaErrorInvalidValue) require_possible_shape(grid, block);
    throw;
  }
}

// For a structure that has since grown at its end.
template <class T, class Fill>
void fill_start(char* to, size_t size, Fill fill) {
  T whole{};
  fill(&whole);
  std::memcpy(&deref(to), &whole, size);
}

constexpr size_t resource_size = offsetof(cudaResourceDesc, res) + sizeof(cudaResourceDesc::res.pitch2D);

}  // namespace

namespace api {

void cudaRuntimeGetVersion_cuda11(int* version) { deref(version) = 11080; }
void cudaRuntimeGetVersion_cuda12(int* version) { deref(version) = 12090; }

void cudaGetDriverEntryPoint_cuda11(const char* symbol, void** found, unsigned long long flags) {
  api::cudaGetDriverEntryPointByVersion(symbol, found, 11080, flags, nullptr);
}
void cudaGetDriverEntryPoint_cuda12(const char* symbol, void** found, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* outcome) {
  api::cudaGetDriverEntryPointByVersion(symbol, found, 12000, flags, outcome);
}

void cudaLaunchKernel_cuda12(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared,
                             cudaStream_t stream) {
  launch(function, grid, block, arguments, shared, stream);
}
void __cudaLaunchKernel_cuda12(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
  launch(kernel, grid, block, arguments, shared, stream);
}
void cudaLaunchCooperativeKernelMultiDevice_cuda12() {
  throw Failure{refuse("cudaLaunchCooperativeKernelMultiDevice")};
}

void cudaFuncGetAttributes_cuda11(char* attributes, const void* function) {
  fill_start<cudaFuncAttributes>(attributes, offsetof(cudaFuncAttributes, clusterDimMustBeSet),
                                 [&](auto* whole) { api::cudaFuncGetAttributes(whole, function); });
}
void cudaGetTextureObjectResourceDesc_cuda12(char* resource, cudaTextureObject_t texture) {
  fill_start<cudaResourceDesc>(resource, resource_size,
                               [&](auto* whole) { api::cudaGetTextureObjectResourceDesc(whole, texture); });
}
void cudaGetSurfaceObjectResourceDesc_cuda12(char* resource, cudaSurfaceObject_t surface) {
  fill_start<cudaResourceDesc>(resource, resource_size,
                               [&](auto* whole) { api::cudaGetSurfaceObjectResourceDesc(whole, surface); });
}

void cudaMemAdvise_cuda12(const void* memory, size_t size, cudaMemoryAdvise advice, int device) {
  CU(cuMemAdvise, memory, size, advice, location_of(device));
}
void cudaMemPrefetchAsync_cuda12(const void* memory, size_t size, int device, cudaStream_t stream) {
  CU(cuMemPrefetchAsync, memory, size, location_of(device), 0, stream);
}

void cudaStreamGetCaptureInfo_cuda12(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id) {
  CU(cuStreamGetCaptureInfo, stream, status, id, nullptr, nullptr, nullptr, nullptr);
}
void cudaStreamGetCaptureInfo_v2_cuda12(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                        cudaGraph_t* graph, const cudaGraphNode_t** ends, size_t* count) {
  CU(cuStreamGetCaptureInfo, stream, status, id, graph, ends, nullptr, count);
}
void cudaStreamUpdateCaptureDependencies_cuda12(cudaStream_t stream, cudaGraphNode_t* nodes, size_t count,
                                                unsigned flags) {
  CU(cuStreamUpdateCaptureDependencies, stream, nodes, nullptr, count, flags);
}

void cudaGraphGetEdges_cuda12(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, size_t* count) {
  CU(cuGraphGetEdges, graph, from, to, nullptr, count);
}
void cudaGraphNodeGetDependencies_cuda12(cudaGraphNode_t node, cudaGraphNode_t* found, size_t* count) {
  CU(cuGraphNodeGetDependencies, node, found, nullptr, count);
}
void cudaGraphNodeGetDependentNodes_cuda12(cudaGraphNode_t node, cudaGraphNode_t* found, size_t* count) {
  CU(cuGraphNodeGetDependentNodes, node, found, nullptr, count);
}
void cudaGraphAddDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     size_t count) {
  CU(cuGraphAddDependencies, graph, from, to, nullptr, count);
}
void cudaGraphRemoveDependencies_cuda12(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                        size_t count) {
  CU(cuGraphRemoveDependencies, graph, from, to, nullptr, count);
}
void cudaGraphAddNode_cuda12(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                             cudaGraphNodeParams* node) {
  api::cudaGraphAddNode(made, graph, after, nullptr, count, node);
}

void cudaGraphInstantiate_cuda11(cudaGraphExec_t* made, cudaGraph_t graph, cudaGraphNode_t* culprit, char* log,
                                 size_t log_size) {
  if (culprit != nullptr) *culprit = nullptr;
  if (log != nullptr && log_size != 0) *log = '\0';
  CU(cuGraphInstantiateWithFlags, made, graph, 0);
}
void cudaGraphExecUpdate_cuda11(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphNode_t* culprit,
                                cudaGraphExecUpdateResult* result) {
  CUgraphExecUpdateResultInfo info{};
  current_context();
  const CUresult status = CU_STATUS(cuGraphExecUpdate, executable, graph, &info);
  if (culprit != nullptr) *culprit = info.errorNode;
  if (result != nullptr) *result = as<cudaGraphExecUpdateResult>(info.result);
  check(status);
}

}  // namespace api
}  // namespace cuwhy::cudart
