#pragma once

#include <string>

#include "report/report.h"

namespace cuwhy::cli {

// Says on stderr why cuwhy cannot do the job, and gives exit status 2.
int give_up(const std::string& message, const std::string& remedy = {});

// Writes the JSON report unless `path` is empty. Gives the report's exit status, or 2 if it cannot be written.
int save_json(const std::string& path, const report::Report& report, const nlohmann::ordered_json& extra);

}  // namespace cuwhy::cli
