#include "checker/graph_order.h"

#include "checker/past.h"
#include "checker/stream_races.h"

namespace cuwhy::checker {
namespace {

void compare_branches(std::vector<GraphStep>& steps) {
  constexpr const char* help =
      "add an edge between the two nodes; in a capture, with cudaEventRecord and cudaStreamWaitEvent";
  Effort effort = {.tests = 65536, .steps = 4000};
  std::vector<Past> pasts(steps.size());
  for (size_t later = 0; later < steps.size(); later++) {
    pasts[later].add(later + 1);
    for (const size_t earlier : steps[later].after) pasts[later].join(pasts[earlier]);
    for (size_t earlier = later - std::min(later, Past::window); steps[later].work && earlier < later; earlier++)
      if (steps[earlier].work && !pasts[later].has(earlier + 1) &&
          compare(*steps[earlier].work, *steps[later].work, {}, help, effort) == Relation::race)
        break;
  }
}

// A thread of the driver's may make that copy, and must meet no guard.
bool is_within_host(const Operation& work) {
  Transfer alone = work.transfer;
  alone.is_graph_node = false;
  return !work.launch && alone.host_waits();
}

}  // namespace

Batch batch_of_graph(std::vector<GraphStep> steps, bool compares) {
  for (const GraphStep& step : steps)
    if (step.work && (step.work->may_wait() || is_within_host(*step.work))) return nullptr;
  if (compares) compare_branches(steps);
  const Batch batch = std::make_shared<std::vector<Operation>>();
  for (GraphStep& step : steps)
    if (step.work) batch->push_back(std::move(*step.work));
  return batch;
}

}  // namespace cuwhy::checker
