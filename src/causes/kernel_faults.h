// What the findings about a kernel's threads have in common.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// Each with its place in the order of all facts.
using Faults = std::vector<std::pair<size_t, facts::AccessFault>>;

// The innermost line that is the user's own.
const facts::SourceLine* own_line(const std::vector<facts::SourceLine>& lines);

bool is_same_launch(const facts::AccessFault& a, const facts::AccessFault& b);

// One fault for each site, in which the others of that site are counted.
Faults merged_by_site(const Faults& faults);

// Places the finding, and gives what to call its array: "`red`", or nothing.
std::string locate(Places& places, const facts::AccessFault& fault, report::Finding& finding);

// "12 of 256 threads fail: all with x >= 244; the first is ..."
std::string threads_note(const facts::AccessFault& fault, const char* singular = "fails", const char* plural = "fail");

// The launch, and what else ends every such finding.
void conclude(Places& places, const facts::AccessFault& fault, report::Finding& finding);

}  // namespace cuwhy::causes
