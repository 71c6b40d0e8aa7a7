#pragma once

#include <set>
#include <unordered_map>

#include "report/report.h"

namespace cuwhy::report {

// Makes one report of many, with one finding for each site. Its details are those of the lowest rank that hit it.
class Merger {
 public:
  void add(Report report);
  Report finish() &&;

 private:
  void add_findings(std::vector<Finding> findings);
  void add_runs(const Runs& runs);

  Report merged_;
  size_t reports_ = 0;
  std::unordered_map<std::string, size_t> sites_;
  std::set<std::string> obstacles_;
  std::set<UncheckedKernel> unchecked_;
};

}  // namespace cuwhy::report
