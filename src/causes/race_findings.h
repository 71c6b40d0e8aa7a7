// Findings about threads that touch the same bytes in no certain order.
#pragma once

#include "causes/kernel_faults.h"

namespace cuwhy::causes {

// `all` has faults of every kind, since a race can be the echo of another.
std::vector<std::pair<size_t, report::Finding>> race_findings(Places& places, const Faults& all);

}  // namespace cuwhy::causes
