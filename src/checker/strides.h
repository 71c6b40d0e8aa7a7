// Whether a kernel indexes one of Python's views as if it were contiguous.
#pragma once

#include "checker/launch_log.h"

namespace cuwhy::checker {

// Each place and set of shapes is judged once.
void check_strides(const LaunchRecord& launch);

}  // namespace cuwhy::checker
