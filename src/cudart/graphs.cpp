// The graph calls whose descriptions differ from the driver's. The rest is in forwards.txt.
#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

template <class Description>
CUDA_KERNEL_NODE_PARAMS kernel_node(const Description& k) {
  return {loaded_function(k.func), k.gridDim.x,    k.gridDim.y, k.gridDim.z, k.blockDim.x, k.blockDim.y, k.blockDim.z,
          k.sharedMemBytes,        k.kernelParams, k.extra};
}

void add_copy(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
              const CUDA_MEMCPY3D& copy) {
  CU(cuGraphAddMemcpyNode, made, graph, after, count, &copy, current_context());
}

void set_copy(cudaGraphNode_t node, const CUDA_MEMCPY3D& copy) { CU(cuGraphMemcpyNodeSetParams, node, &copy); }

void set_copy(cudaGraphExec_t executable, cudaGraphNode_t node, const CUDA_MEMCPY3D& copy) {
  CU(cuGraphExecMemcpyNodeSetParams, executable, node, &copy, current_context());
}

CUgraphNodeParams general_node(const cudaGraphNodeParams& from) {
  auto to = as<CUgraphNodeParams>(from);
  if (from.type == cudaGraphNodeTypeKernel) to.kernel = as<CUDA_KERNEL_NODE_PARAMS_v3>(kernel_node(from.kernel));
  if (from.type == cudaGraphNodeTypeMemcpy) to.memcpy = {0, 0, current_context(), translated(from.memcpy.copyParams)};
  if (from.type == cudaGraphNodeTypeMemset) to.memset.ctx = current_context();
  if (from.type == cudaGraphNodeTypeConditional) to.conditional.ctx = current_context();
  return to;
}

}  // namespace

namespace api {

void cudaGraphAddKernelNode(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                            const cudaKernelNodeParams* kernel) {
  const CUDA_KERNEL_NODE_PARAMS described = kernel_node(deref(kernel));
  CU(cuGraphAddKernelNode, made, graph, after, count, &described);
}

void cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* kernel) {
  const CUDA_KERNEL_NODE_PARAMS described = kernel_node(deref(kernel));
  CU(cuGraphKernelNodeSetParams, node, &described);
}

void cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                      const cudaKernelNodeParams* kernel) {
  const CUDA_KERNEL_NODE_PARAMS described = kernel_node(deref(kernel));
  CU(cuGraphExecKernelNodeSetParams, executable, node, &described);
}

void cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* kernel) {
  CUDA_KERNEL_NODE_PARAMS k{};
  CU(cuGraphKernelNodeGetParams, node, &k);
  deref(kernel) = {as<void*>(host_function_for(k.func, k.kern)),
                   {k.gridDimX, k.gridDimY, k.gridDimZ},
                   {k.blockDimX, k.blockDimY, k.blockDimZ},
                   k.sharedMemBytes,
                   k.kernelParams,
                   k.extra};
}

void cudaGraphAddMemcpyNode(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                            const cudaMemcpy3DParms* copy) {
  add_copy(made, graph, after, count, translated(deref(copy)));
}
void cudaGraphAddMemcpyNode1D(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                              void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  add_copy(made, graph, after, count, linear_copy(to, from, size, kind));
}
void cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after,
                                    size_t count, const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind) {
  add_copy(made, graph, after, count, copy_to_symbol(symbol, from, size, offset, kind));
}
void cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after,
                                      size_t count, void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind) {
  add_copy(made, graph, after, count, copy_from_symbol(to, symbol, size, offset, kind));
}

void cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms* copy) {
  set_copy(node, translated(deref(copy)));
}
void cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* to, const void* from, size_t size,
                                    cudaMemcpyKind kind) {
  set_copy(node, linear_copy(to, from, size, kind));
}
void cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, const cudaMemcpy3DParms* copy) {
  set_copy(executable, node, translated(deref(copy)));
}
void cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void* to, const void* from,
                                        size_t size, cudaMemcpyKind kind) {
  set_copy(executable, node, linear_copy(to, from, size, kind));
}

void cudaGraphAddMemsetNode(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
                            const cudaMemsetParams* fill) {
  CU(cuGraphAddMemsetNode, made, graph, after, count, fill, current_context());
}

void cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, const cudaMemsetParams* fill) {
  CU(cuGraphExecMemsetNodeSetParams, executable, node, fill, current_context());
}

void cudaGraphAddNode(cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after,
                      const cudaGraphEdgeData* data, size_t count, cudaGraphNodeParams* node) {
  CUgraphNodeParams described = general_node(deref(node));
  CU(cuGraphAddNode, made, graph, after, data, count, &described);
  if (node->type == cudaGraphNodeTypeMemAlloc) node->alloc.dptr = as<void*>(described.alloc.dptr);
  if (node->type == cudaGraphNodeTypeConditional) node->conditional.phGraph_out = described.conditional.phGraph_out;
}

void cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* changed) {
  CUgraphNodeParams described = general_node(deref(changed));
  CU(cuGraphNodeSetParams, node, &described);
}

void cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraphNodeParams* changed) {
  CUgraphNodeParams described = general_node(deref(changed));
  CU(cuGraphExecNodeSetParams, executable, node, &described);
}

void cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* made, cudaGraph_t graph, unsigned initial,
                                      unsigned flags) {
  CU(cuGraphConditionalHandleCreate, made, graph, current_context(), initial, flags);
}

}  // namespace api
}  // namespace cuwhy::cudart
