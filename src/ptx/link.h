#pragma once

#include <span>
#include <string>

#include "support/result.h"

namespace cuwhy::ptx {

// Joins separately compiled units (-rdc) into one module. External names are resolved, weak definitions kept once,
// clashing internal names renamed and `.file` numbers made unique. What no unit defines stays declared. A single unit
// comes back as it is. Of the debug sections only the names of inlined functions are kept: the units' DWARF refers to
// itself by offsets, which joining would break.
Result<std::string> link(std::span<const std::string> units);

}  // namespace cuwhy::ptx
