#pragma once

#include "gpu/writer.h"

namespace cuwhy::gpu {

struct KernelLimits {
  uint32_t most_registers = 0;
  bool takes_bounds = true;
};

struct FunctionText {
  std::string declaration, definition;
};

// One function with its tests. `limits` matter only for a kernel.
FunctionText write_function(const ptx::Module& module, const Linking& linking, const plan::Plan& plan,
                            const plan::FunctionPlan& function, KernelLimits limits);

}  // namespace cuwhy::gpu
