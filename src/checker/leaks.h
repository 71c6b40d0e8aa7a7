#pragma once

#include "checker/driver.h"

namespace cuwhy::checker {

// The program has freed something of this context by hand.
void note_clean_up(CUcontext context);

// Takes a dead context's memory off the map. Ending a context on purpose is a way to free all of it, so what is left
// counts as a leak only if the program freed other blocks by hand, and so seems to have overlooked these.
void forget_memory_of(CUcontext context);

void report_leaks();

}  // namespace cuwhy::checker
