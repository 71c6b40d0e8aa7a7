// The commands that look at files and at the machine, and run no program of the user's.
#pragma once

#include "cli/command.h"

namespace cuwhy::cli {

Command inspect_command();
Command doctor_command();
Command explain_command();

}  // namespace cuwhy::cli
