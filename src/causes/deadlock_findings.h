// A kernel in which the CPU device has proved that no thread can get any further.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// Adds their findings, and takes out the failed calls that only echo them.
void add_deadlock_findings(Places& places, const std::vector<facts::Fact>& facts,
                           std::vector<report::Finding>& findings);

}  // namespace cuwhy::causes
