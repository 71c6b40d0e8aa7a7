#include "cli/run.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "causes/stall_findings.h"
#include "cli/run_options.h"
#include "facts/environment.h"
#include "facts/rank.h"
#include "report/summary.h"
#include "run/findings.h"
#include "run/folder.h"
#include "run/peers.h"
#include "run/process.h"
#include "support/text.h"

namespace cuwhy::cli {
namespace {

struct Run {
  run::Device device;
  std::vector<std::string> checks;
  run::Ending ending;
  run::Counts counts;
  causes::RunReport found = {{.runs = report::Runs()}};
};

// Prints what a stalled program is stuck in, and on a terminal how far a long run has come.
class Commentary {
 public:
  explicit Commentary(const run::Folder& folder) : folder_(folder) {}

  bool is_stalled() {
    const run::Counts counts = folder_.counts();
    if (std::exchange(stalls_, counts.stalls) != counts.stalls) {
      std::vector<facts::Fact> facts;
      for (run::Process& process : run::read_facts(folder_.path()))
        std::ranges::move(process.facts, std::back_inserter(facts));
      fputs(progress_.update(facts).c_str(), stderr);
    }
    if (Clock::now() - start_ >= next_word_) {
      if (isatty(STDERR_FILENO) && counts.launches != 0)
        fmt::print(stderr, "cuwhy: {} in {} s; findings come at the end, or on Ctrl-C\n",
                   counted(counts.launches, "launch", "launches"), next_word_.count());
      next_word_ *= 4;
    }
    return progress_.is_stalled();
  }

 private:
  using Clock = std::chrono::steady_clock;
  const run::Folder& folder_;
  causes::Progress progress_;
  uint64_t stalls_ = 0;
  Clock::time_point start_ = Clock::now();
  std::chrono::seconds next_word_{15};
};

causes::Fate fate_of(const run::Ending& ending) {
  const bool stopped = ending.interrupted || ending.timed_out || ending.signal == SIGKILL || ending.signal == SIGTERM;
  return {.crashed = ending.is_crash(), .failed = ending.status != 0 && !stopped, .stopped = stopped};
}

void collect(const run::Folder& folder, double timeout, Run& run) {
  run.counts = folder.counts();
  run.found = run::gather_findings(run::read_facts(folder.path()), fate_of(run.ending));
  report::Report& report = run.found.report;
  if (run.ending.timed_out && std::ranges::count(report.findings, "deadlock", &report::Finding::kind) == 0)
    report.obstacles.push_back(
        {fmt::format("the program was stopped after {} s, while it was not waiting for the GPU", timeout),
         "raise --timeout"});
  if (run.counts.lost_facts != 0)
    report.obstacles.push_back(
        {fmt::format("{} could not be written to {}", counted(run.counts.lost_facts, "finding"), folder.path()),
         "free some space there, or set TMPDIR to another folder"});
}

run::Outcome<void> execute(const RunOptions& options, Run& run) {
  const auto checks = options.chosen_checks();
  if (!checks) return tl::unexpected(checks.error());
  run.checks = *checks;
  const run::Outcome<std::string> program = run::find_program(options.command[0]);
  const run::Outcome<run::Device> device = run::choose_device(options.device, options.gpu, program.value_or(""));
  run.device = device.value_or(run::Device());
  run::Outcome<void> ready =
      program.and_then(run::check_can_enter).and_then([&] { return device.map([](const auto&) {}); });
  if (!ready) return ready;

  const run::Folder folder(run.device);
  const auto environment = folder.environment(fmt::format("{}", fmt::join(run.checks, ",")), options.filter.encode());
  Commentary commentary(folder);
  const run::Supervision supervision = {[&] { return folder.is_in_use(); }, [&] { return commentary.is_stalled(); },
                                        options.timeout};
  return run::run_to_end(*program, options.command, environment, supervision).map([&](run::Ending ending) {
    run.ending = ending;
    collect(folder, options.timeout, run);
  });
}

void sum_up(Run& run) {
  report::Runs& runs = *run.found.report.runs;
  runs.device = run.device.is_cpu ? "cpu" : "gpu";
  runs.gpu = run.device.imitated;
  runs.launches = run.counts.launches;
  runs.unchecked_launches = run.counts.unchecked_launches;
  runs.checks = run.checks;
  runs.program_status = run.ending.status;
  if (const std::optional<facts::Rank> rank = facts::own_rank(); rank && runs.ranks.empty())
    runs.ranks = {rank->number};
}

std::vector<std::string> closing_lines(const Run& run, bool lacks_required_checks) {
  std::vector<std::string> lines;
  if (run.found.lacks_host_lines) lines.emplace_back("compile with -g to get the lines of host calls");
  if (run.ending.signal != 0)
    lines.push_back(fmt::format("the program was ended by {}; these are the findings up to then",
                                run::signal_name(run.ending.signal)));
  if (run.counts.cuda_starts == 0 && run.found.report.obstacles.empty())
    lines.emplace_back("the program never started CUDA, so nothing was checked");
  if (lacks_required_checks) lines.emplace_back("--require-checked fails the run, since not every launch was checked");
  lines.push_back(verdict(run.found.report));
  return lines;
}

// For the pytest plugin, which asks from inside the run.
int print_findings_of_test(const RunOptions& options) {
  const char* folder = getenv(facts::run_folder_variable);
  if (!folder) return give_up("this process is not inside `cuwhy run`");
  report::Report report = run::gather_findings(run::read_facts(folder, options.test), {}).report;
  options.sift(report);
  fmt::print("{}", to_text(report));
  return report.exit_status();
}

int run_program(RunOptions& options) {
  if (!(options.timeout >= 0)) return give_up("--timeout cannot be negative");
  if (const auto filter = facts::Filter::compile(options.filter); !filter) return give_up(filter.error());
  const Result<void> ready = options.test != 0 ? options.output.read_suppressions() : options.output.prepare();
  if (!ready) return give_up(ready.error());
  if (options.test != 0) return print_findings_of_test(options);

  const run::Peers peers;
  Run run;
  report::Report& report = run.found.report;
  const run::Outcome<void> ran = execute(options, run);
  ran ? options.sift(report) : report.obstacles.push_back(ran.error());
  sum_up(run);
  const bool lacks_checks = options.require_checked && run.counts.unchecked_launches != 0;
  const Status status =
      options.output.publish(report, ran ? closing_lines(run, lacks_checks) : std::vector<std::string>());
  if (status != Status::failed && run.ending.status != 0) return run.ending.status;
  const int number = options.output.number_of(lacks_checks ? std::max(status, Status::errors) : status);
  if (number != 0 && ran && run.ending.status == 0) peers.wait();
  return number;
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {.name = "run",
          .help = "Run an unchanged program, and its children, under the checker",
          .options = options->table(),
          .run = [options] { return run_program(*options); },
          .rest = &options->command};
}

}  // namespace cuwhy::cli
