// From the facts in a run's folder to one report for all its processes.
#pragma once

#include <optional>

#include "causes/findings.h"

namespace cuwhy::run {

struct Process {
  std::optional<uint32_t> rank;
  std::vector<facts::Fact> facts;  // in the order in which they were first sent, each in its last version
};

// With a `test`, only what was sent while that one ran. Throws if the file cannot be read.
std::vector<Process> read_facts(const std::string& folder, uint64_t test = 0);

// The report's `runs` has the ranks and the unchecked kernels.
causes::RunReport gather_findings(const std::vector<Process>& processes, causes::Fate fate);

}  // namespace cuwhy::run
