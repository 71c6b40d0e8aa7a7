#include "cli/run_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace cuwhy::cli {
namespace {

struct Check {
  std::string_view name;
  bool is_fast;
  std::string_view tool;  // that of compute-sanitizer which asks for it; all ask for the first
};
constexpr std::array all_checks = {Check{"memory", true},
                                   Check{"calls", true, "memcheck"},
                                   Check{"sync", true, "synccheck"},
                                   Check{"init", false, "initcheck"},
                                   Check{"races", false, "racecheck"},
                                   Check{"streams", false, "racecheck"}};

// compute-sanitizer's ways to tune itself. They are taken, so that a command line written for it runs.
constexpr std::array needless_options = {"--backtrace-short",
                                         "--check-api-memory-access",
                                         "--check-device-heap",
                                         "--check-exit-code",
                                         "--demangle",
                                         "--destroy-on-device-error",
                                         "--force-synchronization-limit",
                                         "--launch-timeout",
                                         "--max-connections",
                                         "--num-callers-device",
                                         "--num-callers-host",
                                         "--num-cuda-barriers",
                                         "--nvtx",
                                         "--padding",
                                         "--port",
                                         "--print-level",
                                         "--racecheck-detect-level",
                                         "--racecheck-memcpy-async",
                                         "--racecheck-num-workers",
                                         "--racecheck-report",
                                         "--require-cuda-init",
                                         "--show-backtrace",
                                         "--strip-paths",
                                         "--target-processes",
                                         "--track-stream-ordered-races"};
constexpr std::array needless_flags = {"--force-blocking-launches", "--ignore-getprocaddress-notfound", "--kill"};

}  // namespace

std::vector<Option> RunOptions::table() {
  std::vector<Option> options = output.options_after(
      {{"--device",
        "DEVICE",
        "Where kernels run; auto takes the GPU if there is one",
        &device,
        false,
        {"auto", "gpu", "cpu"}},
       {"--gpu", "NAME", "The GPU that the CPU device imitates, such as h100, orin or sm_87", &gpu},
       {"--check", "LIST", "all, fast, or some of memory, calls, sync, init, races and streams", &checks},
       {"--tool",
        "TOOL",
        "The checks of that tool of compute-sanitizer",
        &tool,
        false,
        {"memcheck", "racecheck", "initcheck", "synccheck"}},
       {"--kernel-name", "FILTER",
        "Check only these kernels: a name with wildcards, kne=NAME, kns=PART or regex=EXPRESSION", &filter.wanted},
       {"--kernel-name-exclude", "FILTER", "Do not check these kernels", &filter.excluded},
       {"--launch-skip", "N", "Do not check the first N launches that pass the filters", &filter.skip, false, {}, "-s"},
       {"--launch-count", "N", "After those, check only N", &filter.count, false, {}, "-c"},
       {"--leak-check",
        "LEVEL",
        "Leaks are warnings; full makes them errors, and no leaves them out",
        &leak_check,
        false,
        {"full", "no"}},
       {"--report-api-errors",
        "WHICH",
        "no leaves out findings of the kind api-error",
        &api_errors,
        false,
        {"all", "explicit", "no"}},
       {"--require-checked", "", "Fail if any launch was not checked", &require_checked},
       {"--timeout", "SECONDS", "Stop the program after this long, and say what it was waiting for", &timeout},
       {"--findings-of-test", "N", "", &test}});
  for (const char* name : needless_options) options.push_back({name, "", "", &needless_values_});
  for (const char* name : needless_flags) options.push_back({name, "", "", &needless_flag_});
  return options;
}

run::Outcome<std::vector<std::string>> RunOptions::chosen_checks() const {
  const std::vector<std::string> words = checks.empty() && tool.empty() ? split_list("all") : split_list(checks);
  for (const std::string& word : words)
    if (word != "all" && word != "fast" && std::ranges::count(all_checks, word, &Check::name) == 0)
      return run::obstacle(fmt::format("there is no check `{}`", word),
                           "give --check all, fast, or a list of memory, calls, sync, init, races and streams");
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  std::vector<std::string> chosen;
  for (const Check& check : all_checks)
    if (has("all") || (has("fast") && check.is_fast) || has(check.name) ||
        (!tool.empty() && (check.tool.empty() || check.tool == tool)))
      chosen.emplace_back(check.name);
  if (chosen.empty()) return run::obstacle("--check names no check", "give --check all, or leave it out");
  return chosen;
}

void RunOptions::sift(report::Report& report) const {
  std::erase_if(report.findings, [&](const report::Finding& finding) {
    return (finding.kind == "leak" && leak_check == "no") || (finding.kind == "api-error" && api_errors == "no");
  });
  for (report::Finding& finding : report.findings)
    if (finding.kind == "leak" && leak_check == "full") finding.severity = report::Severity::error;
  output.apply_suppressions(report);
}

}  // namespace cuwhy::cli
