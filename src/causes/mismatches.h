// Whether what a launch passes fits what its kernel declares.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

struct Mismatch {
  enum class Harm {
    only_if_overrun,  // it may be a deliberate reinterpretation
    to_array,         // the kernel misreads that one array
    to_launch,        // the kernel computes with wrong numbers or addresses
  };
  Harm harm = Harm::to_launch;
  std::optional<uint32_t> parameter;
  std::string name;  // "`red`", "parameter 2"

  // Parameters that share these are named together. They say "{}" for the names.
  std::string fault, help;
  std::string note;
  facts::SourceLine access;
};

std::vector<Mismatch> find_mismatches(Places& places, const facts::Binding& binding);

// "int8[1280, 720]"
std::string array_type(const facts::Argument& argument);

}  // namespace cuwhy::causes
