#pragma once

#include <string>
#include <vector>

#include "inspect/binary.h"

namespace cuwhy::inspect {

// From best to worst.
enum class Verdict { no_device_code, native, jit, none };

std::string_view name_of(Verdict verdict);

struct Judgement {
  Verdict verdict = Verdict::no_device_code;
  uint64_t native = 0, jit = 0, missing = 0;  // how many modules
  uint64_t jit_in_data = 0;                   // of `jit`, those that no runtime loads unasked
  uint64_t ptx_bytes = 0;                     // that the driver would compile
  std::vector<const Code*> stranded;          // missing, and not for being specialised for another GPU
  uint32_t needed_cuda = 0;                   // if the driver is too old: the oldest release that would do
};

Judgement judge(const Binary& binary, const image::Machine& machine);

// "sm_80, sm_90, compute_90"
std::string carried(const Binary& binary);

}  // namespace cuwhy::inspect
