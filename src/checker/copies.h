// Copies and sets on their way to the driver.
#pragma once

#include <span>

#include "checker/failures.h"
#include "checker/transfers.h"

namespace cuwhy::checker {

// Checks what one call asks for, and makes the call unless it would do harm.
CUresult transfer(std::span<const Transfer> transfers, const std::function<CUresult()>& call);

// Every transfer passes here just before the driver gets it. One that is captured passes when its graph is launched.
void before_transfer(const Transfer& transfer);

// For a copy or set that the runtime answered without the driver.
void note_refused_transfer(const Transfer& transfer, int status);

}  // namespace cuwhy::checker
