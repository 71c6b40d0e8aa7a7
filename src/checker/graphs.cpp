#include "checker/graphs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "checker/copies.h"
#include "checker/copy_faults.h"
#include "checker/coverage.h"
#include "checker/graph_order.h"
#include "checker/written.h"
#include "facts/channel.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

struct KernelNode {
  bool is_checked = false;
  LaunchRef record;  // may be null
};

struct Executable {
  std::map<CUgraphNode, KernelNode> kernels;
  std::vector<std::pair<CUgraphNode, Transfer>> transfers;  // each after those that it depends on
  std::set<CUgraphNode> disabled;
  uint64_t allocations_version = 0;  // when its arguments were last found alive
  uint64_t launches = 0, unchecked_launches = 0;
  bool is_counted = false;

  std::vector<std::pair<CUgraphNode, std::vector<size_t>>> nodes;  // each with the earlier ones that it waits for
  bool is_opaque =
      false;  // it has nodes that wait, signal or may not run, or has changed in ways that were not followed
  std::optional<Batch> batch;
  int batches_made = 0;
};

struct Graphs {
  std::mutex mutex;
  std::map<CUgraphExec, Executable> executables;
  std::map<CUgraphNode, std::vector<CUgraph>> conditional_bodies;  // the driver does not tell them again
};

KernelNode read_kernel_node(CUgraphNode node) {
  // Before CUDA 12 there is only the first version of this call, which fills the start of the same struct.
  constexpr const char* newer = "cuGraphKernelNodeGetParams_v2";
  static const auto get_parameters = driver_function(driver_symbol(newer) ? newer : "cuGraphKernelNodeGetParams",
                                                     decltype(&cuGraphKernelNodeGetParams_v2){});
  CUDA_KERNEL_NODE_PARAMS parameters = {};
  if (get_parameters(node, &parameters) != CUDA_SUCCESS) return {};
  const std::shared_ptr<CheckedKernel> checked = checked_kernel_with(parameters.func);
  if (!checked) return {};
  const auto* header =
      static_cast<const gpu::LaunchHeader*>(parameters.kernelParams[checked->layout->parameters.size()]);
  return {true, find_launch(header->serial)};
}

std::vector<Transfer> read_transfers(CUgraphNode node, CUgraphNodeType type) {
  if (CUDA_MEMCPY3D copy = {};
      type == CU_GRAPH_NODE_TYPE_MEMCPY && DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy) == CUDA_SUCCESS)
    return {transfer_of(copy)};
  if (CUDA_MEMSET_NODE_PARAMS set = {};
      type == CU_GRAPH_NODE_TYPE_MEMSET && DRIVER(cuGraphMemsetNodeGetParams)(node, &set) == CUDA_SUCCESS)
    return {transfer_of(set)};
  if (CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {};
      type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP && DRIVER(cuGraphBatchMemOpNodeGetParams)(node, &batch) == CUDA_SUCCESS)
    return writes_among(batch.paramArray, batch.count);
  return {};
}

std::vector<CUgraphNode> dependencies_of(CUgraphNode node) {
  size_t count = 0;
  std::vector<CUgraphNode> nodes;
  if (DRIVER(cuGraphNodeGetDependencies_v2)(node, nullptr, nullptr, &count) == CUDA_SUCCESS) {
    nodes.resize(count);
    std::vector<CUgraphEdgeData> edges(count);
    if (count != 0) DRIVER(cuGraphNodeGetDependencies_v2)(node, nodes.data(), edges.data(), &count);
    return nodes;
  }
  // Before CUDA 12.3.
  static const auto older = driver_function("cuGraphNodeGetDependencies",
                                            static_cast<CUresult (*)(CUgraphNode, CUgraphNode*, size_t*)>(nullptr));
  older(node, nullptr, &count);
  nodes.resize(count);
  if (count != 0) older(node, nodes.data(), &count);
  return nodes;
}

// Each node after those that it depends on.
std::vector<CUgraphNode> in_order(CUgraph graph) {
  size_t count = 0;
  DRIVER(cuGraphGetNodes)(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count), ordered;
  if (count != 0) DRIVER(cuGraphGetNodes)(graph, nodes.data(), &count);
  std::map<CUgraphNode, size_t> waits_for;
  std::map<CUgraphNode, std::vector<CUgraphNode>> dependents;
  for (CUgraphNode node : nodes) {
    const std::vector<CUgraphNode> dependencies = dependencies_of(node);
    for (CUgraphNode dependency : dependencies) dependents[dependency].push_back(node);
    waits_for[node] = dependencies.size();
    if (dependencies.empty()) ordered.push_back(node);
  }
  for (size_t next = 0; next < ordered.size(); next++)
    for (CUgraphNode dependent : dependents[ordered[next]])
      if (--waits_for[dependent] == 0) ordered.push_back(dependent);
  return ordered;
}

bool is_plain(CUgraphNodeType type) {
  constexpr std::array plain = {CU_GRAPH_NODE_TYPE_KERNEL,  CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_MEMSET,
                                CU_GRAPH_NODE_TYPE_GRAPH,   CU_GRAPH_NODE_TYPE_EMPTY,  CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                CU_GRAPH_NODE_TYPE_MEM_FREE};
  return std::ranges::count(plain, type) != 0;
}

// A child graph's nodes come after `entry`.
void read_graph(CUgraph graph, const Graphs& graphs, Executable& into, const std::vector<size_t>& entry = {}) {
  std::map<CUgraphNode, size_t> index_of;
  for (CUgraphNode node : in_order(graph)) {
    std::vector<size_t> after = entry;
    for (CUgraphNode dependency : dependencies_of(node)) after.push_back(index_of[dependency]);
    const size_t first_child = into.nodes.size();
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child = nullptr;
    DRIVER(cuGraphNodeGetType)(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) into.kernels[node] = read_kernel_node(node);
    for (const Transfer& transfer : read_transfers(node, type)) into.transfers.emplace_back(node, transfer);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && DRIVER(cuGraphChildGraphNodeGetGraph)(node, &child) == CUDA_SUCCESS)
      read_graph(child, graphs, into, after);
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL && graphs.conditional_bodies.contains(node))
      for (CUgraph body : graphs.conditional_bodies.at(node)) read_graph(body, graphs, into);
    for (size_t inner = first_child; inner < into.nodes.size(); inner++) after.push_back(inner);
    index_of[node] = into.nodes.size();
    into.nodes.emplace_back(node, std::move(after));
    into.is_opaque |= !is_plain(type);
  }
}

Batch make_batch(Executable& executable) {
  if (executable.is_opaque || !checks().streams) return nullptr;
  const std::map<CUgraphNode, Transfer> transfers(executable.transfers.begin(), executable.transfers.end());
  std::vector<GraphStep> steps;
  for (const auto& [node, after] : executable.nodes) {
    GraphStep& step = steps.emplace_back(GraphStep{after});
    if (executable.disabled.contains(node)) continue;
    if (const auto kernel = executable.kernels.find(node); kernel != executable.kernels.end()) {
      if (!kernel->second.record) return nullptr;
      step.work.emplace(kernel->second.record);
    }
    if (transfers.contains(node)) step.work.emplace(transfers.at(node)).transfer.is_graph_node = true;
  }
  // Some graphs are updated before every launch.
  constexpr int most_comparisons = 4;
  return batch_of_graph(std::move(steps), executable.batches_made++ < most_comparisons);
}

// A kernel node keeps the bounds that it was made with, so the device cannot see that an array has gone since.
void report_freed_arguments(const LaunchRecord& record) {
  for (const LaunchRecord::Pointer& pointer : record.pointers) {
    const AllocationRef now =
        pointer.allocation && pointer.allocation->is_live() ? allocations().find(pointer.allocation->address) : nullptr;
    if (!now || now->is_live()) continue;
    report({.kind = "use-after-free",
            .message = fmt::format(
                "the graph runs kernel `{}` on {{parameter}}, which has been freed since the graph was made",
                short_name(record.kernel->name)),
            .help = "free the array after the graph's last launch, or update the graph with the new one",
            .call = this_call().as_fact(),
            .array = now->as_fact(),
            .launch = record.as_fact(),
            .parameter = pointer.parameter});
  }
}

void review(Executable& executable) {
  const uint64_t version = allocations().version();
  if (executable.is_counted && executable.allocations_version == version) return;
  executable.launches = executable.unchecked_launches = 0;
  for (const auto& [node, kernel] : executable.kernels) {
    if (executable.disabled.contains(node)) continue;
    executable.launches++;
    executable.unchecked_launches += !kernel.is_checked;
    if (kernel.record) report_freed_arguments(*kernel.record);
  }
  executable.is_counted = true;
  executable.allocations_version = version;
}

template <class Change>
void change(CUgraphExec executable, Change apply) {
  Graphs& graphs = forever<Graphs>();
  const std::lock_guard lock(graphs.mutex);
  apply(graphs.executables[executable]);
  graphs.executables[executable].is_counted = false;
  graphs.executables[executable].batch.reset();
}

}  // namespace

void note_graph(CUgraphExec executable, CUgraph graph) {
  change(executable, [&](Executable& known) {
    known.kernels.clear();
    known.transfers.clear();
    known.nodes.clear();
    read_graph(graph, forever<Graphs>(), known);
  });
}

void note_graph_node(CUgraphExec executable, CUgraphNode node, LaunchRef record) {
  change(executable, [&](Executable& known) {
    // After an update from another graph the nodes have other names, and the old arguments cannot be told apart.
    if (known.kernels.contains(node)) {
      known.kernels[node] = {record->checked != nullptr, record};
    } else {
      for (auto& [other, kernel] : known.kernels) kernel.record = nullptr;
    }
  });
}

void note_graph_node(CUgraphExec executable, CUgraphNode node, const Transfer& transfer) {
  change(executable, [&](Executable& known) {
    const auto found = std::ranges::find(known.transfers, node, &std::pair<CUgraphNode, Transfer>::first);
    known.is_opaque |= found == known.transfers.end();
    (found != known.transfers.end() ? *found : known.transfers.emplace_back()) = {node, transfer};
  });
}

void note_graph_node_enabled(CUgraphExec executable, CUgraphNode node, bool enabled) {
  change(executable,
         [&](Executable& known) { enabled ? void(known.disabled.erase(node)) : void(known.disabled.insert(node)); });
}

void note_graph_changed_unseen(CUgraphExec executable) {
  change(executable, [](Executable& known) { known.is_opaque = true; });
}

void note_conditional_bodies(CUgraphNode node, std::span<const CUgraph> bodies) {
  Graphs& graphs = forever<Graphs>();
  const std::lock_guard lock(graphs.mutex);
  graphs.conditional_bodies[node].assign(bodies.begin(), bodies.end());
}

void forget_graph(CUgraphExec executable) {
  forget_handle(executable);
  Graphs& graphs = forever<Graphs>();
  const std::lock_guard lock(graphs.mutex);
  graphs.executables.erase(executable);
}

CUresult launch_graph(CUgraphExec executable, CUstream stream, const std::function<CUresult()>& call) {
  std::vector<Transfer> transfers;
  Batch batch;
  uint64_t launches = 0, unchecked_launches = 0;
  {
    Graphs& graphs = forever<Graphs>();
    const std::lock_guard lock(graphs.mutex);
    if (const auto known = graphs.executables.find(executable); known != graphs.executables.end()) {
      review(known->second);
      if (!known->second.batch) known->second.batch = make_batch(known->second);
      batch = *known->second.batch;
      for (const auto& [node, transfer] : known->second.transfers)
        if (!known->second.disabled.contains(node)) transfers.push_back(transfer);
      launches = known->second.launches;
      unchecked_launches = known->second.unchecked_launches;
    }
  }
  if (launches != unchecked_launches)
    for (const auto& context : all_contexts())
      if (context->has_state()) context->publish_table();
  note_unseen_writes();
  for (Transfer& transfer : transfers) {
    transfer.stream = stream;
    transfer.is_graph_node = true;
    if (batch) report_hidden_faults(transfer);
    before_transfer(transfer);
  }
  if (launches != 0) assume_all_written();
  const CUresult status = call();
  note_constants_changed();
  note_work(status, {Work::Kind::launch, reinterpret_cast<uint64_t>(executable)});
  if (status != CUDA_SUCCESS) return status;
  note_batch(batch, stream, executable);
  facts::counters().launches += launches;
  facts::counters().unchecked_launches += unchecked_launches;
  return status;
}

}  // namespace cuwhy::checker
