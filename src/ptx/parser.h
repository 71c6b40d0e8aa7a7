#pragma once

#include <string_view>

#include "ptx/ir.h"
#include "support/result.h"

namespace cuwhy::ptx {

// `text` must outlive the module. A failure names the first mistake, with its line.
Result<Module> parse(std::string_view text);

}  // namespace cuwhy::ptx
