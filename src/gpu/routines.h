// The device-side routines of routines.cu, as PTX.
#pragma once

#include <string>
#include <string_view>

namespace cuwhy::gpu {

// The routines need this much. A newer version or target still accepts what the older one did.
constexpr unsigned oldest_version = 62, oldest_sm = 50;

// Those that `code` names, and those that they call. See Request::standard_calls.
std::string routines_for(std::string_view code, bool standard_calls);

// A module with the kernels that work on whole shadows.
std::string shadow_kernels();

}  // namespace cuwhy::gpu
