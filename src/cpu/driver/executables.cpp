// Instantiated graphs.
#include <algorithm>

#include "cpu/driver/graphs.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

struct Executable;

struct Step {
  uint64_t node = 0;
  size_t dependencies = 0;
  Operation operation;
  std::vector<std::shared_ptr<const Executable>> inner;
  bool enabled = true;
};

struct Executable {
  std::vector<Step> steps;
  std::vector<Condition> conditions;
  std::vector<std::shared_ptr<UserObject>> objects;
  unsigned long long flags = 0;
  Mark last_launch;
};

using Executables = Handles<Executable, CUgraphExec, CUDA_ERROR_INVALID_VALUE>;

// In the order in which they were added, as far as the edges allow. It fails on a cycle.
std::vector<const Node*> ordered_nodes(const Graph& graph) {
  std::unordered_map<CUgraphNode, std::vector<size_t>> followers;
  std::vector<size_t> missing;
  std::set<size_t> ready;
  for (const std::shared_ptr<Node>& node : graph.nodes) {
    for (CUgraphNode dependency : node->dependencies) followers[dependency].push_back(missing.size());
    if (node->dependencies.empty()) ready.insert(missing.size());
    missing.push_back(node->dependencies.size());
  }
  std::vector<const Node*> order;
  while (!ready.empty()) {
    order.push_back(graph.nodes[ready.extract(ready.begin()).value()].get());
    for (const size_t follower : followers[handle_of(*order.back())])
      if (--missing[follower] == 0) ready.insert(follower);
  }
  require(order.size() == graph.nodes.size());
  return order;
}

Executable instantiate(const Graph& graph);

void fill_step(Step& step, Operation operation) {
  step.inner.clear();
  for (const std::shared_ptr<Graph>& graph : std::exchange(operation.graphs, {}))
    step.inner.push_back(std::make_shared<Executable>(instantiate(*graph)));
  step.operation = std::move(operation);
}

Executable instantiate(const Graph& graph) {
  Executable executable{.conditions = graph.conditions, .objects = graph.objects};
  for (const Node* node : ordered_nodes(graph))
    fill_step(executable.steps.emplace_back(Step{node->id, node->dependencies.size()}), node->operation);
  return executable;
}

unsigned& value_of(uint64_t condition) {
  return *reinterpret_cast<unsigned*>(forever<AddressSpace>().backing(condition));
}

CUresult reset_conditions(const std::vector<Condition>& conditions) {
  for (const Condition& condition : conditions)
    if (condition.initial) value_of(condition.address) = *condition.initial;
  return CUDA_SUCCESS;
}

CUresult run_step(const Step& step);

// A conditional's body holds only work that needs no lock.
CUresult run_body(const Executable& body) {
  CUresult status = reset_conditions(body.conditions);
  for (const Step& step : body.steps)
    if (status == CUDA_SUCCESS) status = run_step(step);
  return status;
}

CUresult run_step(const Step& step) {
  const CUgraphNodeParams& description = step.operation.description;
  if (description.type == CU_GRAPH_NODE_TYPE_GRAPH) return run_body(*step.inner.front());
  if (description.type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
    return step.operation.work ? step.operation.work() : CUDA_SUCCESS;
  const unsigned& value = value_of(description.conditional.handle);
  CUresult status = CUDA_SUCCESS;
  if (description.conditional.type == CU_GRAPH_COND_TYPE_WHILE) {
    while (value != 0 && status == CUDA_SUCCESS) status = run_body(*step.inner.front());
    return status;
  }
  const size_t chosen = description.conditional.type == CU_GRAPH_COND_TYPE_SWITCH ? value : value == 0;
  return chosen < step.inner.size() ? run_body(*step.inner[chosen]) : status;
}

void submit_steps(const std::shared_ptr<Stream>& stream, const Executable& executable) {
  if (!executable.conditions.empty())
    submit(stream, Stream::Task{.work = [conditions = executable.conditions] { return reset_conditions(conditions); }});
  for (const Step& step : executable.steps) {
    if (!step.enabled) continue;
    if (step.operation.description.type == CU_GRAPH_NODE_TYPE_GRAPH) {
      submit_steps(stream, *step.inner.front());
    } else if (!step.inner.empty()) {
      submit(stream, Stream::Task{.work = [step] { return run_step(step); }});
    } else {
      submit(stream, step.operation);
    }
  }
}

void create(CUgraphExec* made, CUgraph graph, unsigned long long flags) {
  require(made != nullptr);
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) unsupported("graphs that kernels launch");
  auto executable = std::make_shared<Executable>(instantiate(*forever<Graphs>()[graph]));
  executable->flags = flags;
  *made = forever<Executables>().add(executable);
}

Step& step_of(CUgraphExec handle, CUgraphNode node) {
  std::vector<Step>& steps = forever<Executables>()[handle]->steps;
  const auto found = std::ranges::find(steps, find_node(node)->id, &Step::node);
  require(found != steps.end());
  return *found;
}

void set(CUgraphExec handle, CUgraphNode node, CUgraphNodeParams description) {
  Step& step = step_of(handle, node);
  require(step.operation.description.type == description.type);
  fill_step(step, node_operation(description, &step.operation));
}

void update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResult& outcome) {
  const std::shared_ptr<Executable> executable = forever<Executables>()[handle];
  Executable fresh = instantiate(*forever<Graphs>()[graph]);
  const auto type_of = [](const Step& step) { return step.operation.description.type; };
  outcome = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  require(std::ranges::equal(fresh.steps, executable->steps, {}, &Step::dependencies, &Step::dependencies),
          CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  outcome = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  require(std::ranges::equal(fresh.steps, executable->steps, {}, type_of, type_of),
          CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  outcome = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  for (size_t index = 0; Step & step : executable->steps) {
    step.operation = std::move(fresh.steps[index].operation);
    step.inner = std::move(fresh.steps[index++].inner);
  }
  executable->conditions = fresh.conditions;
  executable->objects = fresh.objects;
}

}  // namespace

namespace api {

void cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long flags) {
  create(made, graph, flags);
}

void cuGraphInstantiate_v2(CUgraphExec* made, CUgraph graph, CUgraphNode*, char*, size_t) { create(made, graph, 0); }

void cuGraphInstantiateWithParams(CUgraphExec* made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* options) {
  deref(options).hErrNode_out = nullptr;
  options->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  create(made, graph, options->flags);
  options->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void cuGraphExecGetFlags(CUgraphExec handle, cuuint64_t* flags) {
  deref(flags) = forever<Executables>()[handle]->flags;
}

void cuGraphExecDestroy(CUgraphExec handle) { forever<Executables>().remove(handle); }

void cuGraphUpload(CUgraphExec handle, CUstream stream) {
  forever<Executables>()[handle];
  find_stream(stream);
}

// Launches of one executable never overlap, and each keeps its user objects alive.
void cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  const std::shared_ptr<Executable> executable = forever<Executables>()[handle];
  const std::shared_ptr<Stream> stream = find_stream(stream_handle);
  forbid_if_capturing(*stream);
  submit(stream, Stream::Task{.after = {executable->last_launch}});
  submit_steps(stream, *executable);
  executable->last_launch = submit(stream, Stream::Task{.work = [kept = executable->objects] { return CUDA_SUCCESS; }});
}

void cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
  update(handle, graph, (deref(outcome) = {}).result);
}

void cuGraphExecNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraphNodeParams* description) {
  set(handle, node, deref(description));
}
void cuGraphExecKernelNodeSetParams_v2(CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  set(handle, node, general(kernel));
}
void cuGraphExecMemcpyNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_MEMCPY3D* copy, CUcontext) {
  set(handle, node, general(copy));
}
void cuGraphExecMemsetNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill,
                                    CUcontext) {
  set(handle, node, general(fill));
}
void cuGraphExecHostNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* host) {
  set(handle, node, general(host));
}
void cuGraphExecChildGraphNodeSetParams(CUgraphExec handle, CUgraphNode node, CUgraph child) {
  set(handle, node, general(child));
}
void cuGraphExecEventRecordNodeSetEvent(CUgraphExec handle, CUgraphNode node, CUevent event) {
  set(handle, node, general(CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
}
void cuGraphExecEventWaitNodeSetEvent(CUgraphExec handle, CUgraphNode node, CUevent event) {
  set(handle, node, general(CU_GRAPH_NODE_TYPE_WAIT_EVENT, event));
}

void cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode node, unsigned enabled) {
  step_of(handle, node).enabled = enabled != 0;
}

void cuGraphNodeGetEnabled(CUgraphExec handle, CUgraphNode node, unsigned* enabled) {
  deref(enabled) = step_of(handle, node).enabled;
}

// The versions of CUDA 11.
#undef cuGraphExecUpdate
#undef cuGraphExecKernelNodeSetParams

void cuGraphExecUpdate(CUgraphExec handle, CUgraph graph, CUgraphNode* culprit, CUgraphExecUpdateResult* outcome) {
  set_if_wanted(culprit, nullptr);
  update(handle, graph, deref(outcome));
}

void cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  set(handle, node, general(kernel));
}

}  // namespace api
}  // namespace cuwhy::cpu
