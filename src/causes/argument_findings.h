#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// Adds each `argument-mismatch`, as a finding or as the cause of one, and takes out the findings that follow from it.
void add_argument_findings(Places& places, const std::vector<facts::Fact>& facts,
                           std::vector<report::Finding>& findings);

}  // namespace cuwhy::causes
