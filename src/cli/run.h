#pragma once

#include "cli/command.h"

namespace cuwhy::cli {

Command run_command();

}  // namespace cuwhy::cli
