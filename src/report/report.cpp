#include "report/report.h"

#include <algorithm>

namespace cuwhy::report {

size_t Report::count(Severity severity) const { return std::ranges::count(findings, severity, &Finding::severity); }

int Report::exit_status() const {
  if (!obstacles.empty()) return 2;
  return count(Severity::error) > 0 ? 1 : 0;
}

}  // namespace cuwhy::report
