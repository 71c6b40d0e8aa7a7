#include "cli/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "explain/explain.h"
#include "facts/rank.h"
#include "report/formats.h"
#include "report/summary.h"
#include "support/files.h"

namespace cuwhy::cli {
namespace {

namespace fs = std::filesystem;

bool is_set(const char* variable) { return getenv(variable) && getenv(variable)[0] != 0; }

bool terminal_wants_color() {
  return isatty(STDERR_FILENO) && !is_set("NO_COLOR") &&
         !(is_set("TERM") && getenv("TERM") == std::string_view("dumb"));
}

bool is_device(const std::string& path) {
  std::error_code ignored;
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || fs::is_other(path, ignored);
}

// Fills in %p, %q{NAME} and %%. Ranks that would all write one file get their number before its extension.
std::string file_name(std::string_view pattern) {
  std::string name;
  bool is_own = false;
  while (!pattern.empty()) {
    const size_t close = pattern.starts_with("%q{") ? pattern.find('}') : std::string_view::npos;
    if (close != std::string_view::npos) {
      const std::string variable(pattern.substr(3, close - 3));
      is_own |= is_set(variable.c_str());
      name += is_set(variable.c_str()) ? getenv(variable.c_str()) : "";
      pattern.remove_prefix(close + 1);
    } else if (pattern.starts_with("%p")) {
      is_own = true;
      name += std::to_string(getpid());
      pattern.remove_prefix(2);
    } else {
      name += pattern[0];
      pattern.remove_prefix(pattern.starts_with("%%") ? 2 : 1);
    }
  }
  const facts::Rank rank = facts::own_rank().value_or(facts::Rank());
  if (name.empty() || is_own || !rank.has_peers || is_device(name)) return name;
  return fs::path(name).replace_extension(fmt::format(".rank{}{}", rank.number, fs::path(name).extension().string()));
}

// What the file holds already stays.
Result<void> add_suppressions(const std::string& path, const report::Report& report) {
  std::string before = is_device(path) ? "" : read_file(path).value_or("");
  if (!before.empty() && !before.ends_with('\n')) before += '\n';
  report::Report rest = report;
  if (!before.empty()) suppress(report::read_suppressions(path).value_or(std::vector<report::Suppression>()), rest);
  return write_file(path, before + suppressions_for(rest, before.empty()));
}

}  // namespace

int give_up(const std::string& message, const std::string& remedy) {
  const report::Report report = {.obstacles = {{message, remedy}}};
  fputs(to_text(report, {terminal_wants_color()}).c_str(), stderr);
  return report.exit_status();
}

std::vector<Option> Output::options_after(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"--json", "FILE", "Also write the report as JSON", &json_},
       {"--sarif", "FILE", "Also write it as SARIF 2.1.0, for code scanning", &sarif_},
       {"--html", "FILE", "Also write it as one page for a browser", &html_},
       {"--log-file", "FILE", "Write the text here and not to stderr; %p is the process's id and %q{NAME} a variable",
        &log_},
       {"--suppressions", "FILE", "Leave out the findings that this file lists; may be repeated", &suppression_files_},
       {.name = "--gen-suppressions",
        .value_name = "FILE",
        .help = "Print suppressions for the findings; with =FILE, add them to that file",
        .target = &generated_,
        .bare_value = "all"},
       {"--print-limit", "N", "Print only the first N findings; 0, the default, for all", &print_limit_},
       {"--error-exitcode", "N", "The exit status if there are errors; 1 by default", &error_status_},
       {"--color",
        "WHEN",
        "auto colors a terminal, unless NO_COLOR is set",
        &color_,
        false,
        {"auto", "always", "never"}},
       {"--quiet", "", "Print nothing if all was checked and nothing found", &is_quiet_, false, {}, "-q"}});
  return own;
}

// valgrind's spellings.
bool Output::prints_suppressions() const { return generated_ == "all" || generated_ == "yes"; }

Result<void> Output::read_suppressions() {
  for (const std::string& path : suppression_files_) {
    const auto read = report::read_suppressions(path);
    if (!read) return failure(read.error());
    suppressions_.insert(suppressions_.end(), read->begin(), read->end());
  }
  return {};
}

Result<void> Output::prepare() {
  if (error_status_ > 255) return failure("--error-exitcode must be from 0 to 255");
  if (Result<void> read = read_suppressions(); !read) return read;
  if (generated_ == "no") generated_.clear();
  for (std::string* path : {&generated_, &json_, &sarif_, &html_, &log_}) {
    if (path->empty() || (path == &generated_ && prints_suppressions())) continue;
    *path = file_name(*path);
    if (is_device(*path)) continue;
    const bool is_kept = path == &generated_ && access(path->c_str(), F_OK) == 0;
    Result<void> usable = is_kept ? report::read_suppressions(*path).map([](const auto&) {}) : write_file(*path, "");
    if (!usable) return usable;
  }
  return {};
}

void Output::apply_suppressions(report::Report& report) const { suppress(suppressions_, report); }

bool Output::writes(const std::string& path) const {
  std::error_code ignored;
  return fs::equivalent(path, json_, ignored);
}

std::vector<report::Obstacle> Output::write_files(const report::Report& report,
                                                  const nlohmann::ordered_json& extra) const {
  std::vector<report::Obstacle> failures;
  const auto check = [&](const Result<void>& written) {
    if (!written) failures.push_back({written.error()});
  };
  const auto explanation = [](const std::string& kind) { return explain::explain(kind).value_or(""); };
  if (!json_.empty()) check(write_file(json_, to_json(report, extra)));
  if (!sarif_.empty()) check(write_file(sarif_, to_sarif(report, CUWHY_VERSION, explanation)));
  if (!html_.empty()) check(write_file(html_, to_html(report)));
  if (!generated_.empty() && !prints_suppressions()) check(add_suppressions(generated_, report));
  return failures;
}

// The files come first, in case the text is cut off by a pipe.
Status Output::publish(const report::Report& report, const std::vector<std::string>& closing,
                       const nlohmann::ordered_json& extra, const std::string& opening) const {
  report::Report failures = {.obstacles = write_files(report, extra)};
  fputs(opening.c_str(), stdout);
  fflush(stdout);
  const bool color = color_ == "always" || (color_ == "auto" && log_.empty() && terminal_wants_color());
  std::string text = to_text(report, {color, print_limit_});
  if (prints_suppressions() && !report.findings.empty()) text += suppressions_for(report, true) + "\n";
  const auto say = [&](const std::string& line) { text += fmt::format("cuwhy: {}\n", report::printable(line)); };
  std::ranges::for_each(reservations(report), say);
  if (!is_quiet_ || !text.empty() || closing.size() > 1) std::ranges::for_each(closing, say);

  const Result<void> logged = log_.empty() ? failure("") : write_file(log_, text);
  if (!logged && !log_.empty()) failures.obstacles.push_back({logged.error()});
  if (logged) failures.obstacles.insert(failures.obstacles.end(), report.obstacles.begin(), report.obstacles.end());
  text = (logged ? "" : text) + to_text(failures, {color});
  fputs(text.c_str(), stderr);
  return static_cast<Status>(std::max(report.exit_status(), failures.exit_status()));
}

int Output::number_of(Status status) const {
  return status == Status::errors ? static_cast<int>(error_status_) : static_cast<int>(status);
}

}  // namespace cuwhy::cli
