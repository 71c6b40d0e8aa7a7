// What can be wrong with a copy or a set, and the words for it.
#pragma once

#include "checker/transfers.h"

namespace cuwhy::checker {

// Reports what the driver cannot see for itself. Gives whether making the transfer would do harm.
bool report_hidden_faults(const Transfer& transfer);

// After the driver or the runtime has refused it. Gives whether the reason was found and reported.
bool explain_refusal(const Transfer& transfer, int status);

// The same, for the side of a copy that the runtime is given as a symbol.
bool explain_refused_symbol(uint64_t symbol, uint64_t offset, uint64_t bytes, int status);

}  // namespace cuwhy::checker
