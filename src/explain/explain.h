#pragma once

#include <string>
#include <string_view>

#include "support/result.h"

namespace cuwhy::explain {

// A kind of finding; a status by its name, the end of its name, its number or its message; or a function.
Result<std::string> explain(std::string_view code);

// Why this function gives this status.
Result<std::string> explain_call(std::string_view function, std::string_view status);

// Every kind of finding, a line each.
std::string list_kinds();

}  // namespace cuwhy::explain
