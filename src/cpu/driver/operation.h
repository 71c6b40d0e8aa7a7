// Something that a stream can do. A graph's node holds the same, so capturing work only keeps it for later.
#pragma once

#include "cpu/driver/driver.h"

namespace cuwhy::cpu {

struct Event;
struct Graph;

// Runs on a stream's turn, without the lock. A kernel's fault is its result.
using Work = std::function<CUresult()>;

struct KernelCall {
  Launch launch;
  std::vector<void*> arguments;  // into the launch's parameters
};

struct Operation {
  CUgraphNodeParams description{};  // as the graph API gives it back
  Work work;
  std::function<void()> on_submission;  // runs under the lock, whenever the work is queued

  std::shared_ptr<KernelCall> call;
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> attributes;
  std::shared_ptr<Event> event;
  std::vector<std::shared_ptr<Graph>> graphs;  // the child, or a conditional's bodies
  std::shared_ptr<std::vector<CUgraph>> body_handles;
  bool pageable = false;  // a copy that touches memory which the host may reuse at once
};

// Each checks its description, and throws what a GPU's driver would answer.
Operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& kernel,
                           const std::map<CUlaunchAttributeID, CUlaunchAttributeValue>& attributes = {});
Operation copy_operation(const CUDA_MEMCPY3D& copy);
Operation set_operation(const CUDA_MEMSET_NODE_PARAMS& set);
Operation host_operation(const CUDA_HOST_NODE_PARAMS& host);
Operation event_operation(CUgraphNodeType type, CUevent event);
Operation allocation_operation(CUdevice ordinal, size_t size);
Operation release_operation(CUdeviceptr address);

}  // namespace cuwhy::cpu
