// A graph's work as the check of streams sees it.
#pragma once

#include "checker/streams.h"

namespace cuwhy::checker {

struct GraphStep {
  std::vector<size_t> after;  // earlier steps
  std::optional<Operation> work;
};

// Null if the graph may be ordered by more than its edges. With `compares`, reports the races between its branches.
Batch batch_of_graph(std::vector<GraphStep> steps, bool compares);

}  // namespace cuwhy::checker
