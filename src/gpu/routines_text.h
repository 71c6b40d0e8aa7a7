#pragma once

#include <string_view>

namespace cuwhy::gpu {

// routines.cu, compiled to PTX.
std::string_view routines_text();

}  // namespace cuwhy::gpu
