// Turns the records that kernels leave into facts: which array, which argument, which threads.
#pragma once

#include <map>

#include "facts/facts.h"
#include "gpu/abi.h"

namespace cuwhy::checker {

struct Twin;

class FaultReporter {
 public:
  // A record is seen again as its counts grow.
  void report(const gpu::Record& record, const Twin& twin);
  bool is_empty() const { return known_.empty(); }

 private:
  struct Known {
    uint64_t id = 0;  // 0 for an echo
    uint64_t all_accesses = 0;
    facts::AccessFault fault;
  };
  std::map<uint64_t, Known> known_;  // by key
};

}  // namespace cuwhy::checker
