// Adding, reading and changing a graph's nodes. Each typed call goes through the general description.
#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/driver/graphs.h"
#include "cpu/driver/memory.h"

namespace cuwhy::cpu {
namespace {

Operation conditional_operation(CUgraphNodeParams& description) {
  CUDA_CONDITIONAL_NODE_PARAMS& conditional = description.conditional;
  device_bytes(conditional.handle, sizeof(unsigned));
  require(conditional.type <= CU_GRAPH_COND_TYPE_SWITCH && conditional.size != 0);
  require(conditional.type == CU_GRAPH_COND_TYPE_SWITCH ||
          conditional.size <= (conditional.type == CU_GRAPH_COND_TYPE_IF ? 2U : 1U));
  Operation operation{.body_handles = std::make_shared<std::vector<CUgraph>>()};
  while (operation.graphs.size() < conditional.size)
    operation.body_handles->push_back(Graphs::handle_of(operation.graphs.emplace_back(make_graph()).get()));
  conditional.phGraph_out = operation.body_handles->data();
  operation.description = description;
  return operation;
}

void add(CUgraphNode* made, CUgraph graph, const CUgraphNode* dependencies, size_t count,
         CUgraphNodeParams& description) {
  require(made != nullptr);
  *made = add_node(*forever<Graphs>()[graph], {dependencies, count}, node_operation(description));
}

// For a description from which nothing is read back.
void add_copy(CUgraphNode* made, CUgraph graph, const CUgraphNode* dependencies, size_t count,
              CUgraphNodeParams description) {
  add(made, graph, dependencies, count, description);
}

Operation& operation_of(CUgraphNode handle, CUgraphNodeType type) {
  Operation& operation = find_node(handle)->operation;
  require(operation.description.type == type);
  return operation;
}

const CUgraphNodeParams& described(CUgraphNode handle, CUgraphNodeType type) {
  return operation_of(handle, type).description;
}

void set(CUgraphNode handle, CUgraphNodeParams description) {
  Operation& operation = operation_of(handle, description.type);
  operation = node_operation(description, &operation);
}

void set_attributes(CUgraphNode handle, const std::map<CUlaunchAttributeID, CUlaunchAttributeValue>& attributes) {
  Operation& operation = operation_of(handle, CU_GRAPH_NODE_TYPE_KERNEL);
  operation = kernel_operation(std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(operation.description.kernel), attributes);
}

CUgraphNodeParams of_type(CUgraphNodeType type) {
  CUgraphNodeParams description{};
  description.type = type;
  return description;
}

}  // namespace

Operation node_operation(CUgraphNodeParams& description, const Operation* replaced) {
  const CUgraphNodeType type = description.type;
  const auto& set = description.memset;
  switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      const auto kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(description.kernel);
      return replaced != nullptr ? kernel_operation(kernel, replaced->attributes) : kernel_operation(kernel);
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY: return copy_operation(description.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return set_operation({set.dst, set.pitch, set.value, set.elementSize, set.width, set.height});
    case CU_GRAPH_NODE_TYPE_HOST: return host_operation({description.host.fn, description.host.userData});
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return {.description = description, .graphs = {clone(*forever<Graphs>()[description.graph.graph])}};
    case CU_GRAPH_NODE_TYPE_EMPTY: return {.description = description};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD: return event_operation(type, description.eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: {
      Operation operation = allocation_operation(description.alloc.poolProps.location.id, description.alloc.bytesize);
      description.alloc.dptr = operation.description.alloc.dptr;
      return operation;
    }
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return release_operation(description.free.dptr);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return conditional_operation(description);
    default: unsupported("graph nodes of type " + std::to_string(type));
  }
}

CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS* kernel) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_KERNEL);
  description.kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(deref(kernel));
  return description;
}

CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  const CUDA_KERNEL_NODE_PARAMS_v1& k = deref(kernel);
  const CUDA_KERNEL_NODE_PARAMS whole{k.func,      k.gridDimX,  k.gridDimY,       k.gridDimZ,     k.blockDimX,
                                      k.blockDimY, k.blockDimZ, k.sharedMemBytes, k.kernelParams, k.extra};
  return general(&whole);
}

CUgraphNodeParams general(const CUDA_MEMCPY3D* copy) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_MEMCPY);
  description.memcpy.copyParams = deref(copy);
  return description;
}

CUgraphNodeParams general(const CUDA_MEMSET_NODE_PARAMS* set) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_MEMSET);
  description.memset = {deref(set).dst, set->pitch, set->value, set->elementSize, set->width, set->height, nullptr};
  return description;
}

CUgraphNodeParams general(const CUDA_HOST_NODE_PARAMS* host) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_HOST);
  description.host = {deref(host).fn, host->userData};
  return description;
}

CUgraphNodeParams general(CUgraph child) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_GRAPH);
  description.graph.graph = child;
  return description;
}

CUgraphNodeParams general(CUgraphNodeType type, CUevent event) {
  CUgraphNodeParams description = of_type(type);
  description.eventRecord.event = event;
  return description;
}

namespace api {

void cuGraphAddNode_v2(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData*, size_t count,
                       CUgraphNodeParams* description) {
  add(made, graph, after, count, deref(description));
}

void cuGraphAddKernelNode_v2(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                             const CUDA_KERNEL_NODE_PARAMS* kernel) {
  add_copy(made, graph, after, count, general(kernel));
}

void cuGraphAddMemcpyNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_MEMCPY3D* copy, CUcontext) {
  add_copy(made, graph, after, count, general(copy));
}

void cuGraphAddMemsetNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext) {
  add_copy(made, graph, after, count, general(fill));
}

void cuGraphAddHostNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                        const CUDA_HOST_NODE_PARAMS* host) {
  add_copy(made, graph, after, count, general(host));
}

void cuGraphAddChildGraphNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count, CUgraph child) {
  add_copy(made, graph, after, count, general(child));
}

void cuGraphAddEmptyNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count) {
  add_copy(made, graph, after, count, of_type(CU_GRAPH_NODE_TYPE_EMPTY));
}

void cuGraphAddEventRecordNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                               CUevent event) {
  add_copy(made, graph, after, count, general(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}

void cuGraphAddEventWaitNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count, CUevent event) {
  add_copy(made, graph, after, count, general(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
}

void cuGraphAddMemAllocNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                            CUDA_MEM_ALLOC_NODE_PARAMS* wanted) {
  CUgraphNodeParams description = of_type(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  description.alloc = std::bit_cast<CUDA_MEM_ALLOC_NODE_PARAMS_v2>(deref(wanted));
  add(made, graph, after, count, description);
  wanted->dptr = description.alloc.dptr;
}

void cuGraphAddMemFreeNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                           CUdeviceptr address) {
  add_copy(made, graph, after, count, release_operation(address).description);
}

void cuGraphConditionalHandleCreate(CUgraphConditionalHandle* made, CUgraph graph, CUcontext handle, unsigned initial,
                                    unsigned flags) {
  const std::shared_ptr<Context> context = driver().contexts[handle];
  std::vector<Condition>& conditions = forever<Graphs>()[graph]->conditions;
  deref(made) = allocate({.kind = Allocation::Kind::variable, .size = sizeof initial, .context = context.get()},
                         AddressSpace::Area::device)
                    .address;
  conditions.push_back({*made, flags == CU_GRAPH_COND_ASSIGN_DEFAULT ? std::optional(initial) : std::nullopt});
  *reinterpret_cast<unsigned*>(device_bytes(*made, sizeof initial)) = 0;
}

void cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  deref(type) = find_node(node)->operation.description.type;
}

void cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  deref(kernel) = std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(described(node, CU_GRAPH_NODE_TYPE_KERNEL).kernel);
}

void cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  deref(copy) = described(node, CU_GRAPH_NODE_TYPE_MEMCPY).memcpy.copyParams;
}

void cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  const auto& known = described(node, CU_GRAPH_NODE_TYPE_MEMSET).memset;
  deref(fill) = {known.dst, known.pitch, known.value, known.elementSize, known.width, known.height};
}

void cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* host) {
  deref(host) = std::bit_cast<CUDA_HOST_NODE_PARAMS>(described(node, CU_GRAPH_NODE_TYPE_HOST).host);
}

void cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  deref(child) = Graphs::handle_of(operation_of(node, CU_GRAPH_NODE_TYPE_GRAPH).graphs.front().get());
}

void cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
  deref(event) = described(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD).eventRecord.event;
}

void cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
  deref(event) = described(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT).eventWait.event;
}

void cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* allocation) {
  deref(allocation) = std::bit_cast<CUDA_MEM_ALLOC_NODE_PARAMS>(described(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC).alloc);
}

void cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  deref(address) = described(node, CU_GRAPH_NODE_TYPE_MEM_FREE).free.dptr;
}

void cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* description) { set(node, deref(description)); }
void cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  set(node, general(kernel));
}
void cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* copy) { set(node, general(copy)); }
void cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) { set(node, general(fill)); }
void cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* host) { set(node, general(host)); }
void cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  set(node, general(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}
void cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  set(node, general(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
}

void cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute, CUkernelNodeAttrValue* value) {
  auto attributes = operation_of(node, CU_GRAPH_NODE_TYPE_KERNEL).attributes;
  deref(value) = attributes[attribute];
}

void cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute, const CUkernelNodeAttrValue* value) {
  auto attributes = operation_of(node, CU_GRAPH_NODE_TYPE_KERNEL).attributes;
  attributes[attribute] = deref(value);
  set_attributes(node, attributes);
}

void cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
  set_attributes(to, operation_of(from, CU_GRAPH_NODE_TYPE_KERNEL).attributes);
}

// The versions of CUDA 11 and 12.
#undef cuGraphAddNode
#undef cuGraphAddKernelNode
#undef cuGraphKernelNodeGetParams
#undef cuGraphKernelNodeSetParams

void cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  std::memcpy(&deref(kernel), &described(node, CU_GRAPH_NODE_TYPE_KERNEL).kernel, sizeof *kernel);
}

void cuGraphAddNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                    CUgraphNodeParams* description) {
  add(made, graph, after, count, deref(description));
}

void cuGraphAddKernelNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* after, size_t count,
                          const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  add_copy(made, graph, after, count, general(kernel));
}

void cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  set(node, general(kernel));
}

}  // namespace api
}  // namespace cuwhy::cpu
