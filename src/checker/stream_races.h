// Whether two operations that nothing orders are certain to race.
#pragma once

#include "checker/operations.h"

namespace cuwhy::checker {

// What comparing may cost. Tests of ranges are counted for one call of the program's, steps of search for the run.
struct Effort {
  int64_t tests = 0, steps = 0;
};

enum class Relation { apart, race, flag };  // with `flag`, the later may learn from the earlier how far it has come

// Reports a race, with `help`. Bytes in `reused` have been freed between the two.
Relation compare(Operation& earlier, Operation& later, std::span<const Region> reused, const char* help,
                 Effort& effort);

}  // namespace cuwhy::checker
