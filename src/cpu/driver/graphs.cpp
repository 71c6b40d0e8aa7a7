// Graphs and their edges.
#include "cpu/driver/graphs.h"

#include <algorithm>

#include "cpu/engine/threads.h"

namespace cuwhy::cpu {

// Its destructor runs on a thread of its own, as CUDA's does, so it never runs under the lock.
struct UserObject {
  UserObject(CUhostFn function, void* argument) : destroy(function), data(argument) {}
  UserObject(const UserObject&) = delete;
  UserObject& operator=(const UserObject&) = delete;
  ~UserObject() {
    start_thread([function = destroy, argument = data] { function(argument); });
  }

  CUhostFn destroy;
  void* data;
  uint64_t references = 0;  // the program's own
};

namespace {

// A graph owns its nodes, and takes them out of this set as it dies.
struct LiveNodes : std::unordered_map<CUgraphNode, std::weak_ptr<Node>> {};
using UserObjects = Handles<UserObject, CUuserObject, CUDA_ERROR_INVALID_VALUE>;

// With no room given, it gives the count. Room that is left over is cleared.
void list_nodes(const std::vector<CUgraphNode>& nodes, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  const size_t room = std::exchange(deref(count), nodes.size());
  if (to == nullptr) return;
  *count = std::min(room, nodes.size());
  std::fill(std::copy_n(nodes.begin(), *count, to), to + room, nullptr);
  if (data != nullptr) std::fill_n(data, room, CUgraphEdgeData{});
}

template <class Predicate>
std::vector<CUgraphNode> nodes_where(const Graph& graph, Predicate predicate) {
  std::vector<CUgraphNode> found;
  for (const std::shared_ptr<Node>& node : graph.nodes)
    if (predicate(*node)) found.push_back(handle_of(*node));
  return found;
}

std::vector<CUgraphNode> dependents(CUgraphNode handle) {
  return nodes_where(*find_node(handle)->graph,
                     [&](const Node& node) { return std::ranges::count(node.dependencies, handle) != 0; });
}

void list_edges(CUgraph handle, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  std::vector<CUgraphNode> sources;
  std::vector<CUgraphNode> targets;
  for (const std::shared_ptr<Node>& node : forever<Graphs>()[handle]->nodes) {
    sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
    targets.resize(sources.size(), handle_of(*node));
  }
  size_t room = deref(count);
  list_nodes(sources, from, data, &room);
  list_nodes(targets, to, data, count);
}

void change_edges(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to, size_t count, bool add) {
  const std::shared_ptr<Graph> graph = forever<Graphs>()[handle];
  require(count == 0 || (from != nullptr && to != nullptr));
  for (size_t index = 0; index < count; ++index) {
    const std::shared_ptr<Node> target = find_node(to[index]);
    require(from[index] != to[index] && target->graph == graph.get() && find_node(from[index])->graph == graph.get());
    require((std::ranges::count(target->dependencies, from[index]) == 0) == add);
    if (add) {
      target->dependencies.push_back(from[index]);
    } else {
      std::erase(target->dependencies, from[index]);
    }
  }
}

void release_object(CUuserObject handle, unsigned count) {
  const std::shared_ptr<UserObject> object = forever<UserObjects>()[handle];
  require(count != 0 && count <= object->references);
  object->references -= count;
  if (object->references == 0) forever<UserObjects>().remove(handle);
}

// The graphs inside a node belong to it.
void retire(const Operation& operation) {
  for (const std::shared_ptr<Graph>& inner : operation.graphs) {
    if (!forever<Graphs>().contains(Graphs::handle_of(inner.get()))) continue;
    forever<Graphs>().remove(Graphs::handle_of(inner.get()));
    for (const std::shared_ptr<Node>& node : inner->nodes) retire(node->operation);
  }
}

}  // namespace

Graph::~Graph() {
  for (const std::shared_ptr<Node>& node : nodes) forever<LiveNodes>().erase(handle_of(*node));
}

std::shared_ptr<Graph> make_graph() {
  driver();
  auto graph = std::make_shared<Graph>();
  forever<Graphs>().add(graph);
  return graph;
}

std::shared_ptr<Graph> clone(const Graph& original) {
  std::shared_ptr<Graph> copy = make_graph();
  copy->conditions = original.conditions;
  copy->objects = original.objects;
  std::unordered_map<CUgraphNode, CUgraphNode> twins;
  for (const std::shared_ptr<Node>& node : original.nodes) {
    Operation operation = node->operation;
    for (std::shared_ptr<Graph>& inner : operation.graphs) inner = clone(*inner);
    twins[handle_of(*node)] = add_node(*copy, {}, std::move(operation));
    copy->nodes.back()->cloned_from = node->id;
    copy->nodes.back()->dependencies = node->dependencies;
  }
  for (const std::shared_ptr<Node>& node : copy->nodes)
    for (CUgraphNode& dependency : node->dependencies) dependency = twins[dependency];
  return copy;
}

CUgraphNode handle_of(const Node& node) { return reinterpret_cast<CUgraphNode>(const_cast<Node*>(&node)); }

std::shared_ptr<Node> find_node(CUgraphNode handle) {
  const auto found = forever<LiveNodes>().find(handle);
  require(found != forever<LiveNodes>().end());
  return found->second.lock();
}

CUgraphNode add_node(Graph& graph, std::span<const CUgraphNode> dependencies, Operation operation) {
  require(dependencies.empty() || dependencies.data() != nullptr);
  for (CUgraphNode dependency : dependencies) require(find_node(dependency)->graph == &graph);
  const auto& node = graph.nodes.emplace_back(std::make_shared<Node>(
      Node{&graph, ++driver().last_id, 0, std::move(operation), {dependencies.begin(), dependencies.end()}}));
  forever<LiveNodes>()[handle_of(*node)] = node;
  return handle_of(*node);
}

namespace api {

void cuGraphCreate(CUgraph* made, unsigned flags) {
  require(made != nullptr && flags == 0);
  *made = Graphs::handle_of(make_graph().get());
}

void cuGraphDestroy(CUgraph handle) {
  const std::shared_ptr<Graph> graph = forever<Graphs>().remove(handle);
  for (const std::shared_ptr<Node>& node : graph->nodes) retire(node->operation);
}

void cuGraphClone(CUgraph* made, CUgraph original) {
  deref(made) = Graphs::handle_of(clone(*forever<Graphs>()[original]).get());
}

void cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode original, CUgraph copy) {
  const uint64_t id = find_node(original)->id;
  const auto twins = nodes_where(*forever<Graphs>()[copy], [&](const Node& node) { return node.cloned_from == id; });
  require(!twins.empty());
  deref(found) = twins.front();
}

void cuGraphDestroyNode(CUgraphNode handle) {
  const std::shared_ptr<Node> node = find_node(handle);
  for (const std::shared_ptr<Node>& other : node->graph->nodes) std::erase(other->dependencies, handle);
  std::erase(node->graph->nodes, node);
  retire(node->operation);
  forever<LiveNodes>().erase(handle);
}

void cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, size_t* count) {
  list_nodes(nodes_where(*forever<Graphs>()[handle], [](const Node&) { return true; }), nodes, nullptr, count);
}

void cuGraphGetRootNodes(CUgraph handle, CUgraphNode* nodes, size_t* count) {
  list_nodes(nodes_where(*forever<Graphs>()[handle], [](const Node& node) { return node.dependencies.empty(); }), nodes,
             nullptr, count);
}

void cuGraphGetEdges_v2(CUgraph handle, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data, size_t* count) {
  list_edges(handle, from, to, data, count);
}

void cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  list_nodes(find_node(handle)->dependencies, nodes, data, count);
}

void cuGraphNodeGetDependentNodes_v2(CUgraphNode handle, CUgraphNode* nodes, CUgraphEdgeData* data, size_t* count) {
  list_nodes(dependents(handle), nodes, data, count);
}

void cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData*,
                               size_t count) {
  change_edges(handle, from, to, count, true);
}

void cuGraphRemoveDependencies_v2(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                  const CUgraphEdgeData*, size_t count) {
  change_edges(handle, from, to, count, false);
}

// The versions from before edges had data.
#undef cuGraphGetEdges
#undef cuGraphNodeGetDependencies
#undef cuGraphNodeGetDependentNodes
#undef cuGraphAddDependencies
#undef cuGraphRemoveDependencies

void cuGraphGetEdges(CUgraph handle, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  list_edges(handle, from, to, nullptr, count);
}

void cuGraphNodeGetDependencies(CUgraphNode handle, CUgraphNode* nodes, size_t* count) {
  list_nodes(find_node(handle)->dependencies, nodes, nullptr, count);
}

void cuGraphNodeGetDependentNodes(CUgraphNode handle, CUgraphNode* nodes, size_t* count) {
  list_nodes(dependents(handle), nodes, nullptr, count);
}

void cuGraphAddDependencies(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  change_edges(handle, from, to, count, true);
}

void cuGraphRemoveDependencies(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to, size_t count) {
  change_edges(handle, from, to, count, false);
}

void cuUserObjectCreate(CUuserObject* made, void* data, CUhostFn destroy, unsigned references, unsigned flags) {
  require(made != nullptr && destroy != nullptr && references != 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  *made = forever<UserObjects>().add(std::make_shared<UserObject>(destroy, data));
  forever<UserObjects>()[*made]->references = references;
}

void cuUserObjectRetain(CUuserObject handle, unsigned count) { forever<UserObjects>()[handle]->references += count; }

void cuUserObjectRelease(CUuserObject handle, unsigned count) { release_object(handle, count); }

void cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
  auto& objects = forever<Graphs>()[graph]->objects;
  objects.insert(objects.end(), count, forever<UserObjects>()[handle]);
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_object(handle, count);
}

void cuGraphReleaseUserObject(CUgraph graph, CUuserObject handle, unsigned count) {
  std::erase_if(forever<Graphs>()[graph]->objects, [&](const std::shared_ptr<UserObject>& object) {
    const bool released = count != 0 && UserObjects::handle_of(object.get()) == handle;
    count -= released ? 1 : 0;
    return released;
  });
}

}  // namespace api
}  // namespace cuwhy::cpu
