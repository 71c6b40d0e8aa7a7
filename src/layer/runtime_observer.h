// Watches the entry points of the CUDA runtime, NVIDIA's or ours. It learns what the program called and from where, and
// sees the calls that the runtime refuses without asking the driver.
#pragma once

#include <string_view>

namespace cuwhy::layer {

// The handler to intercept this function of the runtime with; null if it is not one that we watch.
const void* observer_of(std::string_view function);

}  // namespace cuwhy::layer
