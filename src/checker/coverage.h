// Launches that leave part of an array unwritten, followed until that part is written or used.
//
// What an array holds is known only roughly: as ranges that may have been written. So a doubt always ends in silence.
#pragma once

#include "checker/launch_log.h"
#include "checker/transfers.h"

namespace cuwhy::checker {

void follow_coverage(const LaunchRef& launch);
void follow_coverage(const Transfer& transfer);
void follow_coverage_to_free(uint64_t address);

// Something has run that may have written to any array.
void note_unseen_writes();

}  // namespace cuwhy::checker
