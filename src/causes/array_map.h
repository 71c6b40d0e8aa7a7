// A small picture of the parts of an array that a launch touches, misses and overruns.
#pragma once

#include "causes/indexed_launch.h"

namespace cuwhy::causes {

// Empty if the formulas do not tell exactly what is touched.
std::vector<std::string> draw_map(const ArrayUse& use, std::span<const plan::Guard> guards);

}  // namespace cuwhy::causes
