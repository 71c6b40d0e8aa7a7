#include <tuple>

#include "checker/graphs.h"
#include "checker/memory.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::LaunchRef;

// Calls `send` with a copy of a kernel node's parameters that names the twin. The struct has three versions.
template <class Parameters, class Send>
CUresult with_twin(const Parameters& given, LaunchRef* record, Send send) {
  CUfunction function = given.func;
  CUcontext context = nullptr;
  if constexpr (requires { given.kern; }) {
    if (!function) std::tie(function, context) = std::pair(reinterpret_cast<CUfunction>(given.kern), given.ctx);
  }
  const checker::OwnWork work(context);
  return checker::put_in_graph(
      function, checker::shape_of(given), {given.kernelParams, given.extra},
      [&](CUfunction sent, checker::Arguments arguments) {
        Parameters copy = given;
        if (sent != function) copy.func = sent;
        copy.kernelParams = arguments.pointers;
        copy.extra = arguments.extra;
        return send(copy);
      },
      record);
}

template <class Send>
CUresult with_twin(const CUgraphNodeParams& given, LaunchRef* record, Send send) {
  return with_twin(given.kernel, record, [&](const auto& kernel) {
    CUgraphNodeParams copy = given;
    copy.kernel = kernel;
    return send(copy);
  });
}

template <class Parameters>
bool is_kernel(const Parameters* parameters) {
  if constexpr (requires { parameters->type; }) return parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL;
  return parameters != nullptr;
}

// For the calls whose last argument is a node's parameters.
template <class Real, class... Args>
CUresult with_last_replaced(Real real, LaunchRef* record, Args... args) {
  std::tuple all(args...);
  auto& last = std::get<sizeof...(Args) - 1>(all);
  if (!is_kernel(last)) return real(args...);
  return with_twin(*last, record, [&](auto copy) {
    last = &copy;
    return std::apply(real, all);
  });
}

constexpr auto set_node = [](auto real, auto... args) { return with_last_replaced(real, nullptr, args...); };

constexpr auto add_node = [](auto real, CUgraphNode* node, auto... rest) {
  const CUresult status = with_last_replaced(real, nullptr, node, rest...);
  if (status != CUDA_SUCCESS) return status;
  const CUgraphNodeParams& added = *last_of(rest...);
  if (added.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
    checker::adopt(facts::Memory::graph, added.alloc.dptr, added.alloc.bytesize);
  if (added.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
    checker::note_conditional_bodies(*node, {added.conditional.phGraph_out, added.conditional.size});
  return status;
};

constexpr auto set_executable_node = [](auto real, CUgraphExec executable, CUgraphNode node, auto parameters) {
  LaunchRef record;
  const CUresult status = with_last_replaced(real, &record, executable, node, parameters);
  if (status == CUDA_SUCCESS && record) checker::note_graph_node(executable, node, record);
  return status;
};

constexpr auto set_executable_transfer = [](auto real, CUgraphExec executable, CUgraphNode node, const auto* parameters,
                                            CUcontext context) {
  const CUresult status = real(executable, node, parameters, context);
  if (status == CUDA_SUCCESS) checker::note_graph_node(executable, node, checker::transfer_of(*parameters));
  return status;
};

constexpr auto set_any_executable_node = [](auto real, CUgraphExec executable, CUgraphNode node,
                                            CUgraphNodeParams* parameters) {
  const CUresult status = set_executable_node(real, executable, node, parameters);
  if (status != CUDA_SUCCESS) return status;
  if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH) checker::note_graph_changed_unseen(executable);
  if (parameters->type == CU_GRAPH_NODE_TYPE_MEMCPY)
    checker::note_graph_node(executable, node, checker::transfer_of(parameters->memcpy.copyParams));
  if (const auto& set = parameters->memset; parameters->type == CU_GRAPH_NODE_TYPE_MEMSET)
    checker::note_graph_node(executable, node,
                             checker::transfer_of(CUDA_MEMSET_NODE_PARAMS{set.dst, set.pitch, set.value,
                                                                          set.elementSize, set.width, set.height}));
  return status;
};

// The twin's arguments start with the original's, so only the function needs changing back.
constexpr auto get_kernel_node = [](auto real, CUgraphNode node, auto* parameters) {
  const CUresult status = real(node, parameters);
  const auto checked = status == CUDA_SUCCESS ? checker::checked_kernel_with(parameters->func) : nullptr;
  if (!checked) return status;
  parameters->func = checked->original;
  if constexpr (requires { parameters->kern; }) parameters->kern = checked->original_kernel;
  return status;
};

constexpr auto instantiate = [](auto real, CUgraphExec* executable, CUgraph graph, auto... rest) {
  const CUresult status = checker::with_room([&] { return real(executable, graph, rest...); });
  if (status == CUDA_SUCCESS) checker::note_graph(*executable, graph);
  return status;
};

constexpr auto update = [](auto real, CUgraphExec executable, CUgraph graph, auto... rest) {
  const CUresult status = real(executable, graph, rest...);
  if (status == CUDA_SUCCESS) checker::note_graph(executable, graph);
  return status;
};

using OldParameters = CUDA_KERNEL_NODE_PARAMS_v1;
using AddKernelNode = CUresult (*)(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const OldParameters*);
using SetKernelNode = CUresult (*)(CUgraphNode, const OldParameters*);
using GetKernelNode = CUresult (*)(CUgraphNode, OldParameters*);
using SetExecutableNode = CUresult (*)(CUgraphExec, CUgraphNode, const OldParameters*);
using AddNode = CUresult (*)(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, CUgraphNodeParams*);
using Instantiate = CUresult (*)(CUgraphExec*, CUgraph, CUgraphNode*, char*, size_t);
using Update = CUresult (*)(CUgraphExec, CUgraph, CUgraphNode*, CUgraphExecUpdateResult*);

}  // namespace

HOOK(cuGraphAddKernelNode_v2, set_node)
HOOK(cuGraphKernelNodeSetParams_v2, set_node)
HOOK(cuGraphNodeSetParams, set_node)
HOOK(cuGraphAddNode_v2, add_node)
HOOK(cuGraphKernelNodeGetParams_v2, get_kernel_node)
HOOK(cuGraphExecKernelNodeSetParams_v2, set_executable_node)
HOOK(cuGraphExecMemcpyNodeSetParams, set_executable_transfer)
HOOK(cuGraphExecMemsetNodeSetParams, set_executable_transfer)
HOOK(cuGraphExecNodeSetParams, set_any_executable_node)
HOOK(cuGraphInstantiateWithFlags, instantiate)
HOOK_BOTH(cuGraphInstantiateWithParams, _ptsz, instantiate)
HOOK(cuGraphExecUpdate_v2, update)

HOOK_OLD(cuGraphAddKernelNode, AddKernelNode, set_node)
HOOK_OLD(cuGraphKernelNodeSetParams, SetKernelNode, set_node)
HOOK_OLD(cuGraphAddNode, AddNode, add_node)
HOOK_OLD(cuGraphKernelNodeGetParams, GetKernelNode, get_kernel_node)
HOOK_OLD(cuGraphExecKernelNodeSetParams, SetExecutableNode, set_executable_node)
HOOK_OLD(cuGraphInstantiate, Instantiate, instantiate)
HOOK_OLD(cuGraphInstantiate_v2, Instantiate, instantiate)
HOOK_OLD(cuGraphExecUpdate, Update, update)

HOOK(cuGraphAddMemAllocNode, [](auto real, CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  const CUresult status = real(node, graph, after, count, parameters);
  if (status == CUDA_SUCCESS) checker::adopt(facts::Memory::graph, parameters->dptr, parameters->bytesize);
  return status;
})
HOOK(cuGraphNodeSetEnabled, [](auto real, CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  const CUresult status = real(executable, node, enabled);
  if (status == CUDA_SUCCESS) checker::note_graph_node_enabled(executable, node, enabled != 0);
  return status;
})
HOOK(cuGraphExecChildGraphNodeSetParams, [](auto real, CUgraphExec executable, CUgraphNode node, CUgraph child) {
  checker::note_graph_changed_unseen(executable);
  return real(executable, node, child);
})
HOOK(cuGraphExecDestroy, [](auto real, CUgraphExec executable) {
  checker::forget_graph(executable);
  return real(executable);
})
HOOK_BOTH(cuGraphLaunch, _ptsz, [](auto real, CUgraphExec executable, CUstream stream) {
  return checker::launch_graph(executable, real.stream(stream),
                               [&] { return checker::with_room([&] { return real(executable, stream); }); });
})

}  // namespace cuwhy::layer
