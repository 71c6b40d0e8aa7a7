#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// One finding for each line and array, without the faults that only follow from others.
std::vector<std::pair<size_t, report::Finding>> access_findings(
    Places& places, const std::vector<facts::Fact>& facts,
    const std::vector<std::pair<size_t, facts::AccessFault>>& faults);

}  // namespace cuwhy::causes
