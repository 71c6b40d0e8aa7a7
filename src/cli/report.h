#pragma once

#include "cli/command.h"

namespace cuwhy::cli {

Command report_command();

}  // namespace cuwhy::cli
