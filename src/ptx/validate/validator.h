#pragma once

#include <string_view>
#include <vector>

#include "ptx/diagnostic.h"
#include "ptx/validate/gate.h"

namespace cuwhy::ptx {

struct Validation {
  std::vector<Diagnostic> diagnostics;  // in no order
  Dialect dialect;

  Position version_position = 0;
  std::string_view target;  // as written
  std::vector<SourceFile> files;
};

// Every mistake that ptxas would find in `text`, and warnings of what it would let pass.
Validation validate(std::string_view text);

}  // namespace cuwhy::ptx
