// Where and how a command's report comes out.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "report/report.h"
#include "report/suppressions.h"

namespace cuwhy::cli {

// Says on stderr why cuwhy cannot do the job, and gives exit status 2.
int give_up(const std::string& message, const std::string& remedy = {});

enum class Status { clean, errors, failed };

class Output {
 public:
  // `own`, and then the options that fill this in.
  std::vector<Option> options_after(std::vector<Option> own);

  Result<void> read_suppressions();
  // Does that, and makes sure that the files can be written. Before a job that may be long.
  Result<void> prepare();

  void apply_suppressions(report::Report& report) const;

  // Writes the files, then `opening` to stdout, then the findings and the `closing` lines. The members of `extra` are
  // added to the JSON report.
  Status publish(const report::Report& report, const std::vector<std::string>& closing,
                 const nlohmann::ordered_json& extra = {}, const std::string& opening = {}) const;

  int number_of(Status status) const;

  // Whether the JSON report goes to this file.
  bool writes(const std::string& path) const;

 private:
  std::vector<report::Obstacle> write_files(const report::Report& report, const nlohmann::ordered_json& extra) const;
  bool prints_suppressions() const;

  std::string json_, sarif_, html_, log_, generated_, color_ = "auto";
  std::vector<std::string> suppression_files_;
  uint64_t print_limit_ = 0, error_status_ = 1;
  bool is_quiet_ = false;
  std::vector<report::Suppression> suppressions_;
};

}  // namespace cuwhy::cli
