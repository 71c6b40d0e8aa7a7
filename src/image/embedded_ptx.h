#pragma once

#include <string>
#include <vector>

#include "image/cubin.h"

namespace cuwhy::image {

// The PTX that -lineinfo and -G leave in a cubin, one text for each unit, with its `.loc` and `.file` lines restored.
// Empty unless that covers all of the cubin's kernels.
std::vector<std::string> embedded_ptx(const Cubin& cubin);

}  // namespace cuwhy::image
