#pragma once

#include "checker/launch_log.h"

namespace cuwhy::checker {

// After a launch has failed with `status`: reports the limit that it breaks, if it breaks one, and gives the finding's
// id or 0. The kernel may be null.
uint64_t report_broken_limit(const Kernel* kernel, const Shape& shape, int status);

}  // namespace cuwhy::checker
