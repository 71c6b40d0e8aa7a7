// What a report needs to draw a finding.
#pragma once

#include "facts/facts.h"
#include "report/report.h"

namespace cuwhy::causes {

// The grid with its failing threads, and the array with the bytes that they touched.
void add_shapes(const facts::AccessFault& fault, report::Finding& finding);

}  // namespace cuwhy::causes
