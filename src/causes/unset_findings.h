// Findings about memory and variables that are used before anything is written to them.
#pragma once

#include "causes/kernel_faults.h"

namespace cuwhy::causes {

// `all` has faults of every kind, since an unset value can be the echo of another.
std::vector<std::pair<size_t, report::Finding>> unset_findings(Places& places, const Faults& all);

}  // namespace cuwhy::causes
