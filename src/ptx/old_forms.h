#pragma once

#include <string>

#include "ptx/ir.h"

namespace cuwhy::ptx {

// Early PTX left the precision of some arithmetic unsaid, which later versions refuse. This is the mnemonic with the
// modifiers that the manual gives as its meaning; any other comes back as it is.
std::string with_explicit_precision(const Form& form);

}  // namespace cuwhy::ptx
