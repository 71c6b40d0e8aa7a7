// From a launch that left part of an array unwritten to its finding.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// Nothing where the program's author cannot help it, or meant it.
std::optional<report::Finding> coverage_finding(Places& places, const std::vector<facts::Fact>& facts,
                                                const facts::Omission& omission);

// Whether the fault is only a read of what such a launch left unwritten.
bool follows_from(const facts::AccessFault& fault, const facts::Omission& omission);

}  // namespace cuwhy::causes
