// From the facts of a run to its report.
#pragma once

#include "causes/library_findings.h"
#include "facts/facts.h"
#include "report/report.h"

namespace cuwhy::causes {

struct RunReport {
  report::Report report;
  std::vector<facts::UncheckedKernel> unchecked;
  std::vector<std::string> limitations;
  bool lacks_host_lines = false;
};

// `facts` are in the order in which they were first sent, each in its last version.
RunReport make_report(const std::vector<facts::Fact>& facts, Fate fate);

}  // namespace cuwhy::causes
