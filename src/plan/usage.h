// What a kernel does with each kind of memory. From this a launch decides what needs a shadow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace cuwhy::plan {

struct Use {
  bool reads = false, writes = false;
  bool is_plain = false;  // not all accesses are atomic for the whole device
  bool varies = false;    // data decides what is touched, so one launch says nothing of the next
  bool is_blind = false;  // it is written by an instruction that is not followed
  uint32_t granule = 16;  // the narrowest access

  bool is_used() const { return reads || writes; }
  bool may_race() const { return writes && is_plain; }
  Use& operator|=(const Use& other) {
    *this = {reads || other.reads,   writes || other.writes,     is_plain || other.is_plain,
             varies || other.varies, is_blind || other.is_blind, std::min(granule, other.granule)};
    return *this;
  }
};

struct Usage {
  struct Bytes {
    uint32_t parameter = 0, offset = 0, size = 0;
  };
  std::vector<Use> pointers;  // for each argument whose bounds are passed
  Use variables, anywhere, shared;
  Use own;                        // local arrays, and registers that may be unset
  std::vector<Bytes> deciding;    // the arguments on which addresses and branches depend
  bool blocks_are_alike = false;  // in what they do with shared memory
  bool has_releases = false;      // threads may be ordered by more than barriers
  bool waits_for_others = false;  // so it needs as many blocks at a time as it has bare
  std::string obstacle;           // why races and unset values cannot be followed in it
};

}  // namespace cuwhy::plan
