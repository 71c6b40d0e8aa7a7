#pragma once

#include "report/report.h"

namespace cuwhy::report {

// HTML figures of the finding's array and grid. They hold numbers alone, and no text of the user's.
std::string pictures_of(const Finding& finding);

}  // namespace cuwhy::report
