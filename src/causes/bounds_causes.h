// Why an access is out of bounds. A cause is given only where the numbers fit it exactly.
#pragma once

#include "facts/facts.h"
#include "report/report.h"

namespace cuwhy::causes {

// Sets the finding's help, and its cause if one is known.
void explain_out_of_bounds(const facts::AccessFault& fault, report::Finding& finding);

}  // namespace cuwhy::causes
