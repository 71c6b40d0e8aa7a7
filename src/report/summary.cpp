#include "report/summary.h"

#include <fmt/format.h>

#include "support/text.h"

namespace cuwhy::report {
namespace {

void add_unchecked(const std::vector<UncheckedKernel>& kernels, std::vector<std::string>& lines) {
  constexpr size_t most_named = 3;
  std::map<std::pair<bool, std::string>, std::vector<std::string>> by_reason;
  for (const UncheckedKernel& kernel : kernels)
    kernel.kernel.empty() ? lines.push_back(kernel.reason)
                          : by_reason[{kernel.partly, kernel.reason}].push_back("`" + kernel.kernel + "`");
  for (const auto& [why, names] : by_reason) {
    const size_t named = std::min(names.size(), most_named);
    lines.push_back(fmt::format("{} checked, {}: {}{}", why.first ? "partly" : "not", why.second,
                                fmt::join(names.begin(), names.begin() + named, ", "),
                                named == names.size() ? "" : fmt::format(" and {} more", names.size() - named)));
  }
}

std::string device_text(const Runs& runs) {
  if (runs.device == "cpu") return runs.gpu.empty() ? "the CPU device" : "the CPU device as " + runs.gpu;
  return runs.device == "gpu" ? "the GPU" : "GPUs and the CPU device";
}

}  // namespace

std::string ranks_text(const std::vector<uint32_t>& ranks) {
  constexpr size_t most_spans = 12;
  std::vector<std::string> spans;
  size_t next = 0;
  while (next < ranks.size() && spans.size() < most_spans) {
    const uint32_t first = ranks[next++];
    while (next < ranks.size() && ranks[next] == ranks[next - 1] + 1) next++;
    spans.push_back(first == ranks[next - 1] ? std::to_string(first) : fmt::format("{}-{}", first, ranks[next - 1]));
  }
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", fmt::join(spans, ", "),
                     next == ranks.size() ? "" : fmt::format(" and {} more", grouped(ranks.size() - next)));
}

std::vector<std::string> all_notes(const Finding& finding) {
  std::vector<std::string> notes = finding.notes;
  if (finding.ranks.size() > 1) {
    notes.push_back(
        fmt::format("on {}; the figures are those of rank {}", ranks_text(finding.ranks), finding.ranks[0]));
  } else if (!finding.ranks.empty()) {
    notes.push_back("on " + ranks_text(finding.ranks));
  } else if (finding.processes > 1) {
    notes.push_back(fmt::format("in {} processes; the figures are those of the first", grouped(finding.processes)));
  }
  return notes;
}

std::vector<std::string> reservations(const Report& report) {
  std::vector<std::string> lines;
  if (report.runs) add_unchecked(report.runs->unchecked, lines);
  if (report.suppressed != 0) lines.push_back(counted(report.suppressed, "finding is", "findings are") + " suppressed");
  for (const std::string& place : report.unused_suppressions)
    lines.push_back(fmt::format("the suppression at {} is unused", place));
  return lines;
}

std::string verdict(const Report& report) {
  std::string text = (report.obstacles.empty() ? "" : "incomplete, with ") + tally(report);
  if (!report.runs) return text;
  const Runs& runs = *report.runs;
  text += " in " + counted(runs.launches, "launch", "launches");
  if (!runs.ranks.empty()) text += " of " + ranks_text(runs.ranks);
  if (runs.unchecked_launches != 0) text += fmt::format(", {} of them unchecked,", grouped(runs.unchecked_launches));
  text += " on " + device_text(runs);
  return runs.checks.empty() ? text : fmt::format("{}; checked {}", text, fmt::join(runs.checks, ", "));
}

}  // namespace cuwhy::report
