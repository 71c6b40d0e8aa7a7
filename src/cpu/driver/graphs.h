// A graph runs one node after another, in an order that keeps its edges.
#pragma once

#include "cpu/driver/operation.h"

namespace cuwhy::cpu {

struct Node {
  Graph* graph = nullptr;
  uint64_t id = 0, cloned_from = 0;
  Operation operation;
  std::vector<CUgraphNode> dependencies;
};

struct UserObject;

// A conditional node's value, in device memory so that kernels can set it.
struct Condition {
  uint64_t address = 0;
  std::optional<unsigned> initial;
};

struct Graph {
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  std::vector<std::shared_ptr<Node>> nodes;
  std::vector<Condition> conditions;
  std::vector<std::shared_ptr<UserObject>> objects;
};

using Graphs = Handles<Graph, CUgraph, CUDA_ERROR_INVALID_VALUE>;

std::shared_ptr<Graph> make_graph();
std::shared_ptr<Graph> clone(const Graph& original);
std::shared_ptr<Node> find_node(CUgraphNode handle);
CUgraphNode handle_of(const Node& node);
CUgraphNode add_node(Graph& graph, std::span<const CUgraphNode> dependencies, Operation operation);

// Checks a description of any type. It fills in what a new node reports back.
Operation node_operation(CUgraphNodeParams& description, const Operation* replaced = nullptr);

// The descriptions of the typed calls, in that general form.
CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS* kernel);
CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS_v1* kernel);
CUgraphNodeParams general(const CUDA_MEMCPY3D* copy);
CUgraphNodeParams general(const CUDA_MEMSET_NODE_PARAMS* set);
CUgraphNodeParams general(const CUDA_HOST_NODE_PARAMS* host);
CUgraphNodeParams general(CUgraph child);
CUgraphNodeParams general(CUgraphNodeType type, CUevent event);

}  // namespace cuwhy::cpu
