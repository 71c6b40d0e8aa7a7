#pragma once

#include "cli/command.h"

namespace cuwhy::cli {

Command check_command();

}  // namespace cuwhy::cli
