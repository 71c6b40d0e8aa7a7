#include "run/findings.h"

#include "causes/source.h"
#include "facts/channel.h"
#include "report/formats.h"
#include "report/merge.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::run {
namespace {

void keep_source(causes::Sources& sources, report::Place place, uint32_t around, report::Report& report) {
  if (sources.line_at(place).empty()) return;
  const uint32_t middle = place.line;
  for (place.line = middle - std::min(middle - 1, around); place.line <= middle + around; place.line++)
    report.sources[place.file][place.line] = sources.line_at(place);
}

}  // namespace

std::vector<Process> read_facts(const std::string& folder, uint64_t test) {
  const Result<std::string> text = read_file(folder + "/" + facts::facts_file);
  if (!text) throw std::runtime_error(text.error());
  std::vector<Process> processes;
  std::map<int64_t, size_t> by_id;
  std::map<std::pair<int64_t, uint64_t>, size_t> positions;
  for (std::string_view line : split(*text, '\n')) {
    const std::optional<facts::Sender> sender = facts::take_sender(line);
    if (!sender || (test != 0 && sender->test != test)) continue;
    const auto [known, is_new_process] = by_id.try_emplace(sender->process, processes.size());
    Process& process = is_new_process ? processes.emplace_back() : processes[known->second];
    if (sender->rank >= 0) process.rank = sender->rank;
    std::optional<facts::Fact> fact = line.empty() ? std::nullopt : facts::decode(line);
    if (!fact) continue;
    const auto [position, is_new] = positions.try_emplace({sender->process, fact->id}, process.facts.size());
    (is_new ? process.facts.emplace_back() : process.facts[position->second]) = std::move(*fact);
  }
  return processes;
}

causes::RunReport gather_findings(const std::vector<Process>& processes, causes::Fate fate) {
  causes::RunReport all;
  report::Merger merger;
  for (const Process& process : processes) {
    causes::RunReport one = causes::make_report(process.facts, fate);
    all.lacks_host_lines |= one.lacks_host_lines;
    report::Runs& runs = one.report.runs.emplace();
    if (process.rank) runs.ranks = {*process.rank};
    for (const facts::UncheckedKernel& kernel : one.unchecked)
      runs.unchecked.push_back({short_name(kernel.kernel), kernel.reason, kernel.partly});
    for (const std::string& limitation : one.limitations) runs.unchecked.push_back({.reason = limitation});
    for (report::Finding& finding : one.report.findings) {
      finding.ranks = runs.ranks;
      finding.processes = 1;
    }
    merger.add(std::move(one.report));
  }
  all.report = std::move(merger).finish();
  if (!all.report.runs) all.report.runs.emplace();
  causes::Sources sources;
  for (const report::Finding& finding : all.report.findings) {
    keep_source(sources, finding.place, report::lines_around, all.report);
    for (const report::Related& related : finding.related) keep_source(sources, related.place, 0, all.report);
  }
  return all;
}

}  // namespace cuwhy::run
