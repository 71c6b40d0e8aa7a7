#include "cli/output.h"

#include <cstdio>

#include "support/files.h"

namespace cuwhy::cli {

int give_up(const std::string& message, const std::string& remedy) {
  const report::Report report = {.obstacles = {{message, remedy}}};
  fputs(to_text(report).c_str(), stderr);
  return report.exit_status();
}

int save_json(const std::string& path, const report::Report& report, const nlohmann::ordered_json& extra) {
  if (path.empty()) return report.exit_status();
  const auto written = write_file(path, to_json(report, extra));
  return written ? report.exit_status() : give_up(written.error());
}

}  // namespace cuwhy::cli
