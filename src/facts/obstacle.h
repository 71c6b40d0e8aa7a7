#pragma once

#include <cstdint>
#include <string>

namespace cuwhy::facts {

// Tells the launcher that cuwhy cannot do its job here; the run then ends with exit status 2. The place is `file` and
// `line` if given, else the user's call on this thread's stack. Outside `cuwhy run` the message goes to stderr.
void report_obstacle(const std::string& message, const std::string& remedy, const std::string& file = {},
                     uint32_t line = 0);

}  // namespace cuwhy::facts
