// What to say of a program that seems to hang: while it does, and afterwards.
#pragma once

#include "causes/library_findings.h"

namespace cuwhy::causes {

std::vector<report::Finding> stall_findings(Places& places, Binaries& binaries, const std::vector<facts::Fact>& facts,
                                            Fate fate);

class Progress {
 public:
  // The lines that are due, given all facts so far. A stall is named once, and again each time that its length doubles.
  std::string update(const std::vector<facts::Fact>& facts);

  bool is_stalled() const { return is_stalled_; }

 private:
  bool is_due(uint64_t fact, double seconds, double first);

  Places places_;
  Binaries binaries_;
  std::map<uint64_t, double> next_due_;
  bool is_stalled_ = false;
};

}  // namespace cuwhy::causes
