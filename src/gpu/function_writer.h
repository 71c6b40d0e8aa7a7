#pragma once

#include "gpu/writer.h"
#include "plan/meetings.h"
#include "plan/tracking.h"

namespace cuwhy::gpu {

struct KernelLimits {
  uint32_t most_registers = 0;
  bool takes_bounds = true;
};

struct FunctionText {
  std::string declaration, definition;
};

struct Plans {
  const plan::Plan& bounds;
  plan::Meetings meetings;
  std::optional<plan::Tracking> tracking;  // only for the twin that tracks
};

// One function with its tests. `limits` matter only for a kernel.
FunctionText write_function(const ptx::Module& module, const Linking& linking, const Plans& plans,
                            const plan::FunctionPlan& function, KernelLimits limits);

}  // namespace cuwhy::gpu
