// The shells' completion and the man page, made from the option tables.
#pragma once

#include "cli/command.h"

namespace cuwhy::cli {

inline constexpr const char* purpose = "Says why a CUDA program fails: the line, the cause and the fix";

// `all` is read when the command runs.
Command completion_command(const std::vector<Command>& all);
Command manual_command(const std::vector<Command>& all);

}  // namespace cuwhy::cli
