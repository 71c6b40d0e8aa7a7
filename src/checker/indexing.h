// A checked launch in the terms of its kernel's formulas.
#pragma once

#include "checker/launch_log.h"
#include "plan/footprint.h"

namespace cuwhy::checker {

inline const plan::Formulas& formulas_of(const LaunchRecord& launch) { return launch.checked->layout->formulas; }
plan::LaunchInputs inputs_of(const LaunchRecord& launch);

// Null unless the base is an argument that points into a known array.
const LaunchRecord::Pointer* pointer_of(const LaunchRecord& launch, const plan::Formulas::Base& base);

// Gives the launcher what it needs to work out causes. Returns the fact's id, or 0 for a launch without formulas.
uint64_t send_indexing(const LaunchRecord& launch);

}  // namespace cuwhy::checker
