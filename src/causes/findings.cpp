#include "causes/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "causes/access_findings.h"
#include "causes/argument_findings.h"
#include "causes/bounds_causes.h"
#include "causes/coverage_findings.h"
#include "causes/deadlock_findings.h"
#include "causes/meeting_findings.h"
#include "causes/race_findings.h"
#include "causes/unset_findings.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using report::Finding;

class Reader {
 public:
  explicit Reader(Fate fate) : fate_(fate) {}

  // Withdrawn facts, and those for add_library_findings.
  void operator()(const auto& /*other*/) {}
  void operator()(const facts::AccessFault& fault) { accesses_.emplace_back(order_++, fault); }

  void operator()(const facts::Omission& omission) { omissions_.emplace_back(order_++, omission); }

  void operator()(const facts::UncheckedKernel& kernel) {
    if (unchecked_.emplace(kernel.kernel, kernel.reason).second) run_.unchecked.push_back(kernel);
  }

  void operator()(const facts::Limitation& limitation) {
    if (std::ranges::count(run_.limitations, limitation.message) == 0) run_.limitations.push_back(limitation.message);
  }

  void operator()(const facts::Obstacle& obstacle) {
    std::vector<report::Obstacle>& obstacles = run_.report.obstacles;
    if (std::ranges::find(obstacles, obstacle.message, &report::Obstacle::message) != obstacles.end()) return;
    obstacles.push_back(
        {obstacle.message, obstacle.remedy,
         obstacle.line.line != 0 ? places_.of_line(obstacle.line) : places_.of_call({.stack = obstacle.stack})});
  }

  void operator()(const facts::CallFault& fault) {
    if ((fault.only_after_crash && !fate_.crashed) || (fault.users_only && !is_users(fault))) return;
    const std::optional<facts::Array> local = fault.local ? places_.variable_left_by(*fault.local) : std::nullopt;
    if (fault.local && !local && !fault.local->leaves_frame) return;
    // Without its module, the program's calls for kernels can only fail.
    const std::string& name = fault.call.api;
    const bool is_for_kernel =
        name.starts_with("cuModule") || name.starts_with("cuLibrary") || name.starts_with("cuLaunch");
    if (ptx_was_refused_ && fault.kind == "api-error" && is_for_kernel) return;
    ptx_was_refused_ |= fault.kind == "invalid-ptx";
    Finding finding = {.kind = fault.kind,
                       .message = fault.message,
                       .place = places_.of_call(fault.call),
                       .kernel = short_name(fault.call.kernel),
                       .count = fault.count,
                       .help = fault.help};
    constexpr std::string_view placeholder = "{parameter}";
    if (const size_t at = finding.message.find(placeholder); at != std::string::npos && fault.launch && fault.parameter)
      finding.message.replace(at, placeholder.size(),
                              parameter_phrase(places_, *fault.launch, *fault.parameter, finding));
    if (local || fault.array)
      finding.notes.push_back("it is " + array_phrase(places_, local ? *local : *fault.array, finding));
    finding.notes.insert(finding.notes.end(), fault.notes.begin(), fault.notes.end());
    if (fault.earlier) finding.notes.back() += where(places_.of_call(*fault.earlier), "earlier", finding);
    if (fault.inner) finding.related.push_back({"inner", {fault.inner->file, fault.inner->line, fault.inner->column}});
    if (fault.launch) add_launch(places_, *fault.launch, finding);
    if (fault.consequence) {
      const std::string& api = fault.consequence->api;
      finding.notes.push_back(fmt::format("then came {}{}", api.find("Launch") != std::string::npos ? "a launch" : api,
                                          where(places_.of_call(*fault.consequence), "consequence", finding)));
    }
    add_binaries(fault.call, finding);
    name_library(places_, fault.call, finding);
    add(std::move(finding));
  }

  void operator()(const facts::Leak& leak) {
    // Python need not destroy the objects that live at exit.
    const facts::Stack& stack = leak.first.allocation->stack;
    if (places_.is_library_call(stack) || std::ranges::any_of(stack, &facts::Frame::is_python)) return;
    const report::Place place = places_.of_call(*leak.first.allocation);
    const auto same = std::ranges::find(leaks_, place, &std::pair<report::Place, facts::Leak>::first);
    if (same == leaks_.end()) {
      leaks_.emplace_back(place, leak);
      return;
    }
    same->second.count += leak.count;
    same->second.bytes += leak.bytes;
  }

  RunReport finish(const std::vector<facts::Fact>& facts) {
    add_omissions(facts);
    for (auto& finding : access_findings(places_, facts, accesses_)) findings_.push_back(std::move(finding));
    for (const auto findings_of : {unset_findings, race_findings, meeting_findings})
      for (auto& [order, finding] : findings_of(places_, accesses_)) {
        const auto fault = std::ranges::find(accesses_, order, &Faults::value_type::first);
        explain_access(places_, facts, fault->second, finding);
        findings_.emplace_back(order, std::move(finding));
      }
    std::ranges::sort(findings_, {}, &std::pair<size_t, Finding>::first);
    for (auto& [order, finding] : findings_) {
      // A call that cuwhy could not serve fails, and that is not the program's fault.
      if (finding.kind == "api-error" && !run_.report.obstacles.empty()) continue;
      if (repeated_.contains(order))
        finding.notes.push_back(fmt::format("it happened {} times", grouped(finding.count)));
      run_.report.findings.push_back(std::move(finding));
    }
    add_argument_findings(places_, facts, run_.report.findings);
    add_deadlock_findings(places_, facts, run_.report.findings);
    add_library_findings(places_, facts, fate_, run_.report.findings);
    for (const auto& [place, leak] : leaks_)
      add_binaries(*leak.first.allocation, run_.report.findings.emplace_back(leak_finding(place, leak)));
    for (Finding& finding : run_.report.findings) finding.source_line = places_.source_line(finding.place);
    run_.lacks_host_lines = places_.lacked_host_lines() && !run_.report.findings.empty();
    return std::move(run_);
  }

 private:
  // Python's packages raise an exception for a call that fails, so none is ignored.
  bool is_users(const facts::CallFault& fault) {
    return !places_.is_library_call(fault.call.stack) ||
           (fault.kind != "api-error" && (fault.call.passed || facts::is_call_through_binding(fault.call.stack)));
  }

  void add(Finding finding) {
    const auto same = std::ranges::find_if(findings_, [&](const auto& other) {
      return other.second.kind == finding.kind && other.second.place == finding.place &&
             (finding.place.line != 0 || other.second.message == finding.message);
    });
    if (same != findings_.end()) same->second.count += finding.count;
    const auto& [order, kept] = same != findings_.end() ? *same : findings_.emplace_back(order_++, std::move(finding));
    if (kept.count > 1) repeated_.insert(order);
  }

  void add_omissions(const std::vector<facts::Fact>& facts) {
    std::set<std::tuple<std::string, std::string, uint32_t>> launches;
    for (const auto& [order, omission] : omissions_) {
      std::optional<Finding> finding = coverage_finding(places_, facts, omission);
      if (!finding) continue;
      std::erase_if(accesses_, [&](const auto& access) { return follows_from(access.second, omission); });
      if (launches.emplace(finding->kernel, finding->place.file, finding->place.line).second)
        findings_.emplace_back(order, std::move(*finding));
    }
  }

  static Finding leak_finding(const report::Place& place, const facts::Leak& leak) {
    const std::string& api = leak.first.allocation->api;
    return {
        .kind = "leak",
        .severity = report::Severity::warning,
        .message = fmt::format("{} from {} {} never freed", leak.count == 1 ? "an array" : counted(leak.count, "array"),
                               api, leak.count == 1 ? "is" : "are"),
        .place = place,
        .count = leak.count,
        .notes = {fmt::format("{}{} still allocated at the end", counted(leak.bytes, "byte"),
                              leak.count == 1 ? "" : " in all")},
        .help = "free it after its last use"};
  }

  Fate fate_;
  bool ptx_was_refused_ = false;
  Places places_;
  size_t order_ = 0;
  Faults accesses_;
  std::vector<std::pair<size_t, facts::Omission>> omissions_;
  std::vector<std::pair<size_t, Finding>> findings_;
  std::set<size_t> repeated_;
  std::vector<std::pair<report::Place, facts::Leak>> leaks_;
  std::set<std::pair<std::string, std::string>> unchecked_;
  RunReport run_;
};

}  // namespace

RunReport make_report(const std::vector<facts::Fact>& facts, Fate fate) {
  Reader reader(fate);
  for (const facts::Fact& fact : facts) std::visit(reader, fact.what);
  return reader.finish(facts);
}

}  // namespace cuwhy::causes
