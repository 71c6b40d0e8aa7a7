// Graphs hold twins in place of their kernels. What an executable graph holds is noted, for when it is launched.
#pragma once

#include "checker/launch.h"
#include "checker/transfers.h"

namespace cuwhy::checker {

// After `executable` was made from `graph`, or updated to match it.
void note_graph(CUgraphExec executable, CUgraph graph);
void note_graph_node(CUgraphExec executable, CUgraphNode node, LaunchRef record);
void note_graph_node(CUgraphExec executable, CUgraphNode node, const Transfer& transfer);
void note_graph_node_enabled(CUgraphExec executable, CUgraphNode node, bool enabled);
void note_graph_changed_unseen(CUgraphExec executable);
void note_conditional_bodies(CUgraphNode node, std::span<const CUgraph> bodies);
void forget_graph(CUgraphExec executable);

CUresult launch_graph(CUgraphExec executable, CUstream stream, const std::function<CUresult()>& call);

}  // namespace cuwhy::checker
