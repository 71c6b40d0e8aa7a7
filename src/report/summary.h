// Wording that the terminal, SARIF and HTML share.
#pragma once

#include "report/report.h"

namespace cuwhy::report {

// "rank 3", "ranks 0-2, 5".
std::string ranks_text(const std::vector<uint32_t>& ranks);

// The finding's notes, and who hit it.
std::vector<std::string> all_notes(const Finding& finding);

// What was not checked or not shown, a sentence each.
std::vector<std::string> reservations(const Report& report);

// "1 error in 2 launches on the GPU; checked memory, calls"
std::string verdict(const Report& report);

}  // namespace cuwhy::report
