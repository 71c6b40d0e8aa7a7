// The options of `cuwhy run`, compute-sanitizer's among them.
#pragma once

#include "cli/output.h"
#include "facts/filter.h"
#include "run/program.h"

namespace cuwhy::cli {

struct RunOptions {
  std::string device = "auto", gpu, checks, tool, leak_check, api_errors;
  facts::FilterOptions filter;
  bool require_checked = false;
  double timeout = 0;
  uint64_t test = 0;
  Output output;
  std::vector<std::string> command;

  std::vector<Option> table();
  run::Outcome<std::vector<std::string>> chosen_checks() const;

  // Drops the findings that are not wanted, and makes errors of leaks if asked to.
  void sift(report::Report& report) const;

 private:
  std::vector<std::string> needless_values_;
  bool needless_flag_ = false;
};

}  // namespace cuwhy::cli
