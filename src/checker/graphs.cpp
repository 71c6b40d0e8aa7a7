#include "checker/graphs.h"

#include <fmt/format.h>

#include <set>

#include "checker/failures.h"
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
  std::set<CUgraphNode> disabled;
  uint64_t allocations_version = 0;  // when its arguments were last found alive
  uint64_t launches = 0, unchecked_launches = 0;
  bool is_counted = false;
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

void read_graph(CUgraph graph, const Graphs& graphs, Executable& into) {
  size_t count = 0;
  DRIVER(cuGraphGetNodes)(graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count != 0) DRIVER(cuGraphGetNodes)(graph, nodes.data(), &count);
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child = nullptr;
    DRIVER(cuGraphNodeGetType)(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) into.kernels[node] = read_kernel_node(node);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && DRIVER(cuGraphChildGraphNodeGetGraph)(node, &child) == CUDA_SUCCESS)
      read_graph(child, graphs, into);
    if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL && graphs.conditional_bodies.contains(node))
      for (CUgraph body : graphs.conditional_bodies.at(node)) read_graph(body, graphs, into);
  }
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
}

}  // namespace

void note_graph(CUgraphExec executable, CUgraph graph) {
  change(executable, [&](Executable& known) {
    known.kernels.clear();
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

void note_graph_node_enabled(CUgraphExec executable, CUgraphNode node, bool enabled) {
  change(executable,
         [&](Executable& known) { enabled ? void(known.disabled.erase(node)) : void(known.disabled.insert(node)); });
}

void note_conditional_bodies(CUgraphNode node, std::span<const CUgraph> bodies) {
  Graphs& graphs = forever<Graphs>();
  const std::lock_guard lock(graphs.mutex);
  graphs.conditional_bodies[node].assign(bodies.begin(), bodies.end());
}

void forget_graph(CUgraphExec executable) {
  Graphs& graphs = forever<Graphs>();
  const std::lock_guard lock(graphs.mutex);
  graphs.executables.erase(executable);
}

CUresult launch_graph(CUgraphExec executable, const std::function<CUresult()>& call) {
  uint64_t launches = 0, unchecked_launches = 0;
  {
    Graphs& graphs = forever<Graphs>();
    const std::lock_guard lock(graphs.mutex);
    if (const auto known = graphs.executables.find(executable); known != graphs.executables.end()) {
      review(known->second);
      launches = known->second.launches;
      unchecked_launches = known->second.unchecked_launches;
    }
  }
  if (launches != unchecked_launches)
    for (const auto& context : all_contexts())
      if (context->has_state()) context->publish_table();
  const CUresult status = call();
  note_constants_changed();
  note_work(status, {Work::Kind::launch, reinterpret_cast<uint64_t>(executable)});
  if (status != CUDA_SUCCESS) return status;
  facts::counters().launches += launches;
  facts::counters().unchecked_launches += unchecked_launches;
  return status;
}

}  // namespace cuwhy::checker
