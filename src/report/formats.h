// A report for other programs to show.
#pragma once

#include <functional>

#include "report/report.h"

namespace cuwhy::report {

// How much of the source a report keeps on each side of a finding.
inline constexpr uint32_t lines_around = 3;

// SARIF 2.1.0. `explain` gives a kind's description, whose first paragraph sums it up; it may be empty.
std::string to_sarif(const Report& report, const std::string& version,
                     const std::function<std::string(const std::string& kind)>& explain);

// One page that loads nothing and runs no script.
std::string to_html(const Report& report);

}  // namespace cuwhy::report
