// What is wrong with the guard of an access. A cause is given only if the fix that it names is proved to work.
#pragma once

#include "causes/indexed_launch.h"

namespace cuwhy::causes {

// The guards that a load has and this store lacks. For a store that overruns its array they must make it fit exactly;
// for any other the load must have the same index.
std::optional<Verdict> store_outside_guard(std::span<const ArrayUse> uses);

// A guard that is missing, one too generous, or has the wrong limit.
std::optional<Verdict> faulty_guard(const ArrayUse& use);

// For a launch that would overrun the array if it reached the bounds of its guards.
Verdict guard_beyond_array(const ArrayUse& use, const plan::Shortfall& shortfall);

}  // namespace cuwhy::causes
