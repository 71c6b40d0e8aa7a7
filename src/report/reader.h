// Opens a JSON report again. docs/reports.md describes the format.
#pragma once

#include "report/report.h"
#include "support/result.h"

namespace cuwhy::report {

// Raised only by a change that an older reader would misread. Every earlier version must still open.
inline constexpr int schema = 1;

Result<Report> read_report(const std::string& path);

}  // namespace cuwhy::report
