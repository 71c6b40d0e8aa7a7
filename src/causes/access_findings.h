#pragma once

#include "causes/kernel_faults.h"

namespace cuwhy::causes {

// One finding for each line and array, without the faults that only follow from others.
std::vector<std::pair<size_t, report::Finding>> access_findings(Places& places, const std::vector<facts::Fact>& facts,
                                                                const Faults& all);

}  // namespace cuwhy::causes
