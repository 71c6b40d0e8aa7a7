// Findings about threads that fail to meet at a barrier or a warp-wide instruction.
#pragma once

#include "causes/kernel_faults.h"

namespace cuwhy::causes {

std::vector<std::pair<size_t, report::Finding>> meeting_findings(Places& places, const Faults& all);

}  // namespace cuwhy::causes
