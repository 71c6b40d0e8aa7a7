#include "report/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace cuwhy::report {
namespace {

// Sizes and directions differ between ranks, but the names in a message tell two arrays on one line apart. Without a
// line, all its words are needed.
std::string site_of(const Finding& finding) {
  std::string site =
      fmt::format("{}\n{}\n{}\n{}\n{}\n", finding.kind, to_text(finding.place),
                  finding.caret_width != 0 ? finding.place.column : 0, finding.kernel, finding.parameter);
  bool in_name = false;
  for (const char byte : finding.message) {
    in_name ^= byte == '`';
    if (in_name || (finding.place.line == 0 && std::isalpha(static_cast<unsigned char>(byte)))) site += byte;
  }
  return site;
}

uint32_t first_rank(const Finding& finding) { return finding.ranks.empty() ? UINT32_MAX : finding.ranks.front(); }

void absorb(Finding& kept, Finding other) {
  if (std::pair(other.severity, first_rank(kept)) > std::pair(kept.severity, first_rank(other))) std::swap(kept, other);
  kept.count += other.count;
  kept.processes += other.processes;
  kept.ranks.insert(kept.ranks.end(), other.ranks.begin(), other.ranks.end());
}

void sort_uniquely(std::vector<uint32_t>& ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
}

void keep_common(std::vector<std::string>& kept, const std::vector<std::string>& other) {
  const std::set<std::string_view> wanted(other.begin(), other.end());
  std::erase_if(kept, [&](const std::string& one) { return !wanted.contains(one); });
}

}  // namespace

void Merger::add_findings(std::vector<Finding> findings) {
  // What one report tells apart stays apart.
  std::unordered_map<std::string, size_t> seen;
  for (Finding& finding : findings) {
    const std::string site = site_of(finding);
    const auto [entry, is_new] = sites_.try_emplace(fmt::format("{} {}", seen[site]++, site), merged_.findings.size());
    is_new ? merged_.findings.push_back(std::move(finding))
           : absorb(merged_.findings[entry->second], std::move(finding));
  }
}

void Merger::add_runs(const Runs& runs) {
  if (!merged_.runs) merged_.runs = {.device = runs.device, .gpu = runs.gpu, .checks = runs.checks};
  Runs& all = *merged_.runs;
  if (all.device != runs.device) all.device = "mixed";
  if (all.gpu != runs.gpu) all.gpu.clear();
  all.launches += runs.launches;
  all.unchecked_launches += runs.unchecked_launches;
  keep_common(all.checks, runs.checks);
  if (all.program_status == 0) all.program_status = runs.program_status;
  for (const UncheckedKernel& kernel : runs.unchecked)
    if (unchecked_.insert(kernel).second) all.unchecked.push_back(kernel);
  all.ranks.insert(all.ranks.end(), runs.ranks.begin(), runs.ranks.end());
}

void Merger::add(Report report) {
  add_findings(std::move(report.findings));
  for (Obstacle& obstacle : report.obstacles)
    if (obstacles_.insert(obstacle.message).second) merged_.obstacles.push_back(std::move(obstacle));
  if (report.runs) add_runs(*report.runs);
  for (auto& [file, lines] : report.sources) merged_.sources[file].merge(lines);
  merged_.suppressed += report.suppressed;
  if (reports_++ == 0) merged_.unused_suppressions = report.unused_suppressions;
  keep_common(merged_.unused_suppressions, report.unused_suppressions);
}

Report Merger::finish() && {
  for (Finding& finding : merged_.findings) sort_uniquely(finding.ranks);
  if (merged_.runs) sort_uniquely(merged_.runs->ranks);
  return std::move(merged_);
}

}  // namespace cuwhy::report
