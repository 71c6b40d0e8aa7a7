#pragma once

#include "doctor/description.h"
#include "report/report.h"

namespace cuwhy::doctor {

struct Diagnosis {
  std::string verdict;  // one or two sentences
  bool has_gpu = false;
  Description description;
  report::Report report;
};

// Tries the driver and the libraries, each for at most `seconds`, unless `root` is another machine's files.
Diagnosis examine(const image::Root& root, double seconds);

}  // namespace cuwhy::doctor
