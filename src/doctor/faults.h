#pragma once

#include "doctor/setup.h"
#include "report/report.h"

namespace cuwhy::doctor {

// The first reason why CUDA cannot start on this machine. Nothing if it can, or if there simply is no GPU.
std::optional<report::Finding> driver_fault(const Setup& setup);

// What is wrong with the installed toolkit and libraries, as far as their files show.
std::vector<report::Finding> library_faults(const Setup& setup);

// For a probe that went wrong where no other finding says why.
report::Finding probe_fault(const std::string& what, const Outcome& outcome);

}  // namespace cuwhy::doctor
