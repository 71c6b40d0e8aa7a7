#include "cli/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "causes/findings.h"
#include "causes/stall_findings.h"
#include "cli/output.h"
#include "run/folder.h"
#include "run/process.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::cli {
namespace {

struct Options {
  std::string device = "auto", gpu, checks = "all", json;
  bool require_checked = false;
  double timeout = 0;
  std::vector<std::string> command;
};

struct Check {
  std::string_view name;
  bool is_fast;
};
constexpr std::array all_checks = {Check{"memory", true}, Check{"calls", true},  Check{"sync", true},
                                   Check{"init", false},  Check{"races", false}, Check{"streams", false}};

using Checks = std::vector<std::string_view>;

run::Outcome<Checks> choose_checks(const std::string& list) {
  const std::vector<std::string_view> words = split(list, ',');
  for (const std::string_view word : words)
    if (word != "all" && word != "fast" && std::ranges::count(all_checks, word, &Check::name) == 0)
      return run::obstacle(fmt::format("there is no check `{}`", word),
                           "give --check all, fast, or a list of memory, calls, sync, init, races and streams");
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  Checks checks;
  for (const Check& check : all_checks)
    if (has("all") || (has("fast") && check.is_fast) || has(check.name)) checks.push_back(check.name);
  return checks;
}

struct Run {
  run::Device device;
  Checks checks;
  run::Ending ending;
  run::Counts counts;
  causes::RunReport found;
};

// Prints what a stalled program is stuck in.
run::Supervision supervision_of(const run::Folder& folder, double timeout) {
  return {[&] { return folder.is_in_use(); },
          [&, progress = std::make_shared<causes::Progress>(), seen = uint64_t{0}]() mutable {
            if (const uint64_t stalls = folder.counts().stalls; std::exchange(seen, stalls) != stalls)
              fputs(progress->update(folder.facts()).c_str(), stderr);
            return progress->is_stalled();
          },
          timeout};
}

causes::Fate fate_of(const run::Ending& ending) {
  const bool stopped = ending.interrupted || ending.timed_out || ending.signal == SIGKILL || ending.signal == SIGTERM;
  return {.crashed = ending.is_crash(), .failed = ending.status != 0 && !stopped, .stopped = stopped};
}

run::Outcome<void> execute(const Options& options, Run& run) {
  const run::Outcome<Checks> checks = choose_checks(options.checks);
  if (!checks) return tl::unexpected(checks.error());
  run.checks = *checks;
  const run::Outcome<std::string> program = run::find_program(options.command[0]);
  const run::Outcome<run::Device> device = run::choose_device(options.device, options.gpu, program.value_or(""));
  run.device = device.value_or(run::Device());
  run::Outcome<void> ready =
      program.and_then(run::check_can_enter).and_then([&] { return device.map([](const auto&) {}); });
  if (!ready) return ready;

  const run::Folder folder(run.device);
  const auto environment = folder.environment(fmt::format("{}", fmt::join(run.checks, ",")));
  return run::run_to_end(*program, options.command, environment, supervision_of(folder, options.timeout))
      .map([&](run::Ending ending) {
        run.ending = ending;
        run.counts = folder.counts();
        run.found = causes::make_report(folder.facts(), fate_of(ending));
        if (ending.timed_out && std::ranges::count(run.found.report.findings, "deadlock", &report::Finding::kind) == 0)
          run.found.report.obstacles.push_back(
              {fmt::format("the program was stopped after {} s, while it was not waiting for the GPU", options.timeout),
               "raise --timeout"});
        if (run.counts.lost_facts != 0)
          run.found.report.obstacles.push_back(
              {fmt::format("{} could not be written to {}", counted(run.counts.lost_facts, "finding"), folder.path()),
               "free some space there, or set TMPDIR to another folder"});
      });
}

std::string unchecked_text(const std::vector<facts::UncheckedKernel>& kernels) {
  constexpr size_t most_named = 3;
  std::map<std::pair<bool, std::string>, std::vector<std::string>> by_reason;
  for (const facts::UncheckedKernel& kernel : kernels)
    by_reason[{kernel.partly, kernel.reason}].push_back("`" + short_name(kernel.kernel) + "`");
  std::string text;
  for (const auto& [why, names] : by_reason) {
    const size_t named = std::min(names.size(), most_named);
    text +=
        report::printable(fmt::format("cuwhy: {} checked, {}: {}{}", why.first ? "partly" : "not", why.second,
                                      fmt::join(names.begin(), names.begin() + named, ", "),
                                      named == names.size() ? "" : fmt::format(" and {} more", names.size() - named))) +
        "\n";
  }
  return text;
}

std::string summary_text(const Run& run) {
  std::string text = unchecked_text(run.found.unchecked);
  for (const std::string& limitation : run.found.limitations) text += report::printable("cuwhy: " + limitation) + "\n";
  if (run.found.lacks_host_lines) text += "cuwhy: compile with -g to get the lines of host calls\n";
  if (run.ending.signal != 0)
    text += fmt::format("cuwhy: the program was ended by SIG{}; these are the findings up to then\n",
                        sigabbrev_np(run.ending.signal));
  if (run.counts.cuda_starts == 0 && run.found.report.obstacles.empty())
    text += "cuwhy: the program never started CUDA, so nothing was checked\n";
  text += fmt::format(
      "cuwhy: {} in {}",
      run.found.report.obstacles.empty() ? tally(run.found.report) : "incomplete, with " + tally(run.found.report),
      counted(run.counts.launches, "launch", "launches"));
  if (run.counts.unchecked_launches != 0)
    text += fmt::format(", {} of them unchecked,", grouped(run.counts.unchecked_launches));
  text += run.device.is_cpu ? fmt::format(" on the CPU device as {}", run.device.imitated) : " on the GPU";
  text += fmt::format("; checked {}", fmt::join(run.checks, ", "));
  return text + "\n";
}

nlohmann::ordered_json summary_json(const Run& run) {
  nlohmann::ordered_json summary = {{"device", run.device.is_cpu ? "cpu" : "gpu"},
                                    {"launches", run.counts.launches},
                                    {"unchecked_launches", run.counts.unchecked_launches},
                                    {"checks", run.checks},
                                    {"program_status", run.ending.status}};
  if (run.device.is_cpu) summary["gpu"] = run.device.imitated;
  if (!run.found.limitations.empty()) summary["limitations"] = run.found.limitations;
  for (const facts::UncheckedKernel& kernel : run.found.unchecked)
    summary[kernel.partly ? "partly_checked" : "unchecked"].push_back(
        {{"kernel", short_name(kernel.kernel)}, {"reason", kernel.reason}});
  return {{"summary", summary}};
}

int run_program(const Options& options) {
  if (!(options.timeout >= 0)) return give_up("--timeout cannot be negative");
  // Before the run, which may be long.
  if (const Result<void> writable = options.json.empty() ? Result<void>() : write_file(options.json, ""); !writable)
    return give_up(writable.error());
  Run run;
  const run::Outcome<void> ran = execute(options, run);
  if (!ran) run.found.report.obstacles.push_back(ran.error());
  fputs((to_text(run.found.report) + (ran ? summary_text(run) : "")).c_str(), stderr);
  const int status = save_json(options.json, run.found.report, summary_json(run));
  if (status == 2) return status;
  if (run.ending.status != 0) return run.ending.status;
  return options.require_checked && run.counts.unchecked_launches != 0 ? 1 : status;
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "run",
      .help = "Run an unchanged program, and its children, under the checker",
      .options = {{"--device",
                   "DEVICE",
                   "Where kernels run; auto takes the GPU if there is one",
                   &options->device,
                   false,
                   {"auto", "gpu", "cpu"}},
                  {"--gpu", "NAME", "The GPU that the CPU device imitates, such as h100, orin or sm_87", &options->gpu},
                  {"--check", "LIST", "all, fast, or some of memory, calls, sync, init, races and streams",
                   &options->checks},
                  {"--timeout", "SECONDS", "Stop the program after this long, and say what it was waiting for",
                   &options->timeout},
                  {"--json", "FILE", "Also write the report as JSON", &options->json},
                  {"--require-checked", "", "Exit with 1 if any launch could not be checked",
                   &options->require_checked}},
      .run = [options] { return run_program(*options); },
      .rest = &options->command};
}

}  // namespace cuwhy::cli
