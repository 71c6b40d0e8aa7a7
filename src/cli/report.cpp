#include "cli/report.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cli/output.h"
#include "cli/progress.h"
#include "report/merge.h"
#include "report/reader.h"
#include "report/summary.h"
#include "support/text.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

struct Options {
  std::vector<std::string> paths;
  Output output;
};

// A folder stands for its JSON files, less the one that an earlier merge left there.
std::vector<std::string> files_of(const Options& options) {
  std::vector<std::string> files;
  for (const std::string& path : options.paths) {
    const size_t before = files.size();
    std::error_code not_a_folder;
    for (const fs::path& file : fs::directory_iterator(path, not_a_folder))
      if (file.extension() == ".json" && !options.output.writes(file)) files.push_back(file);
    std::sort(files.begin() + before, files.end());
    if (files.size() == before) files.push_back(path);
  }
  return files;
}

report::Report merge(const std::vector<std::string>& files) {
  Progress progress("reading reports", files.size());
  report::Merger merger;
  for (const std::string& file : files) {
    Result<report::Report> read =
        fs::is_directory(file) ? failure(file + " holds no .json file") : report::read_report(file);
    merger.add(read ? std::move(*read) : report::Report{.obstacles = {{read.error()}}});
    progress.step();
  }
  return std::move(merger).finish();
}

int merge_and_publish(Options& options) {
  const std::vector<std::string> files = files_of(options);
  // Before the outputs are emptied: one of them may be an input.
  report::Report report = merge(files);
  if (const Result<void> ready = options.output.prepare(); !ready) return give_up(ready.error());
  options.output.apply_suppressions(report);
  const std::string closing = verdict(report) + "; from " + counted(files.size(), "report");
  return options.output.number_of(options.output.publish(report, {closing}));
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<Options>();
  return {"report", "Merge JSON reports, and render them as text, JSON, SARIF or HTML",
          options->output.options_after(
              {{"reports", "FILE", "What --json wrote, or folders of such files", &options->paths, true}}),
          [options] { return merge_and_publish(*options); }};
}

}  // namespace cuwhy::cli
