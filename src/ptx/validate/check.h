#pragma once

#include <string>
#include <string_view>

#include "ptx/validate/loading.h"
#include "report/report.h"

namespace cuwhy::ptx {

// Adds to `report`, in line order, all that is wrong with a file's bytes as PTX for that destination.
void check(std::string_view bytes, const std::string& name, const Destination& destination, report::Report& report);

// Only the errors.
std::vector<report::Finding> errors_in(std::string_view bytes, const Destination& destination);

}  // namespace cuwhy::ptx
