#include "causes/argument_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "causes/mismatches.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using report::Finding;
using Harm = Mismatch::Harm;

constexpr const char* kind = "argument-mismatch";

// Elements of the wrong size carry a kernel far past the end. A slip in an index does not.
bool is_far_overrun(const std::vector<facts::Fact>& facts, const facts::Launch& launch, uint32_t parameter) {
  return std::ranges::any_of(facts, [&](const facts::Fact& fact) {
    const auto* fault = std::get_if<facts::AccessFault>(&fact.what);
    if (!fault || fault->kind != facts::AccessFault::Kind::out_of_bounds || !fault->parameter || !fault->array ||
        fault->parameter->index != parameter || fault->launch.kernel != launch.kernel ||
        fault->launch.call.stack != launch.call.stack)
      return false;
    const uint64_t end = fault->highest_address + fault->width - fault->array->address;
    const uint64_t elements = fault->array->size / launch.call.passed->arguments[parameter].item_size;
    return 2 * end > 3 * fault->array->size && end / fault->width <= 2 * elements;
  });
}

// Each distinct text once, with the names of all the parameters that it is about.
std::vector<std::string> grouped_texts(const std::vector<Mismatch>& mismatches, std::string Mismatch::* text) {
  std::vector<std::string> texts;
  for (const Mismatch& mismatch : mismatches) {
    std::vector<std::string> names;
    for (const Mismatch& other : mismatches)
      if (other.*text == mismatch.*text) names.push_back(other.name);
    std::string filled = mismatch.*text;
    if (const size_t at = filled.find("{}"); at != std::string::npos) filled.replace(at, 2, listed(names));
    if (!filled.empty() && std::ranges::count(texts, filled) == 0) texts.push_back(std::move(filled));
  }
  return texts;
}

bool has_place(const Finding& finding, const char* role, const report::Place& place) {
  return std::ranges::any_of(
      finding.related, [&](const report::Related& related) { return related.role == role && related.place == place; });
}

class Site {
 public:
  Site(Places& places, const facts::Launch& launch, std::vector<Mismatch> mismatches)
      : places_(places), launch_(launch), mismatches_(std::move(mismatches)), place_(places.of_call(launch.call)) {}

  void add_to(std::vector<Finding>& findings) {
    const auto is_echo = [&](const Finding& finding) { return follows(finding); };
    const auto overrun = std::ranges::find_if(findings, [&](const Finding& finding) {
      return finding.kind == "out-of-bounds" && !harms_launch() && follows(finding);
    });
    Finding finding = overrun != findings.end() ? with_cause(*overrun) : standing_alone();
    finding.help = fmt::format("{}", fmt::join(grouped_texts(mismatches_, &Mismatch::help), "; "));
    const auto first = std::ranges::find_if(findings, is_echo);
    const auto position = first == findings.end() ? 0 : first - findings.begin();
    std::erase_if(findings, is_echo);
    findings.insert(findings.begin() + position, std::move(finding));
  }

 private:
  bool harms_launch() const { return std::ranges::count(mismatches_, Harm::to_launch, &Mismatch::harm) != 0; }

  bool follows(const Finding& finding) const {
    const bool is_of_launch = finding.place == place_ || has_place(finding, "launch", place_);
    if (!is_of_launch || finding.kind == kind || (finding.cause && finding.cause->kind == kind) ||
        (!finding.kernel.empty() && finding.kernel != short_name(launch_.kernel)))
      return false;
    if (harms_launch()) return finding.kind != "invalid-launch" && finding.kind != "leak";
    return std::ranges::count(mismatches_, "`" + finding.parameter + "`", &Mismatch::name) != 0 ||
           (finding.parameter.empty() && finding.kind == "uninitialized-read");
  }

  std::string message(const std::string& fault) const {
    return fmt::format("kernel `{}` is given {}", short_name(launch_.kernel), fault);
  }

  Finding with_cause(Finding finding) const {
    finding.cause = {kind, "it is given " + listed(grouped_texts(mismatches_, &Mismatch::fault))};
    std::ranges::move(grouped_texts(mismatches_, &Mismatch::note), std::back_inserter(finding.notes));
    return finding;
  }

  Finding standing_alone() const {
    const std::vector<std::string> faults = grouped_texts(mismatches_, &Mismatch::fault);
    Finding finding = {.kind = kind, .message = message(faults[0]), .place = place_};
    if (mismatches_[0].parameter) finding.parameter = places_.parameter_name(launch_, *mismatches_[0].parameter);
    for (size_t index = 1; index < faults.size(); index++) finding.notes.push_back("and " + faults[index]);
    std::ranges::move(grouped_texts(mismatches_, &Mismatch::note), std::back_inserter(finding.notes));
    const auto indexed = std::ranges::find_if(mismatches_, [](const Mismatch& one) { return one.access.line != 0; });
    const facts::SourceLine& line = indexed != mismatches_.end() ? indexed->access : launch_.definition;
    if (line.line != 0 && !facts::is_foreign_source(line.file))
      finding.notes.push_back((indexed != mismatches_.end() ? "the access is" : "the kernel is defined") +
                              where(places_.of_line(line), "inner", finding));
    add_launch(places_, launch_, finding);
    return finding;
  }

  Places& places_;
  const facts::Launch& launch_;
  std::vector<Mismatch> mismatches_;
  report::Place place_;
};

}  // namespace

void add_argument_findings(Places& places, const std::vector<facts::Fact>& facts, std::vector<Finding>& findings) {
  std::vector<Site> sites;
  std::set<std::tuple<std::string, std::string, uint32_t>> seen;
  for (const facts::Fact& fact : facts) {
    const auto* binding = std::get_if<facts::Binding>(&fact.what);
    if (!binding) continue;
    std::vector<Mismatch> mismatches = find_mismatches(places, *binding);
    std::erase_if(mismatches, [&](const Mismatch& mismatch) {
      return mismatch.harm == Harm::only_if_overrun && !is_far_overrun(facts, binding->launch, *mismatch.parameter);
    });
    if (mismatches.empty()) continue;
    const report::Place place = places.of_call(binding->launch.call);
    if (seen.emplace(binding->launch.kernel, place.file, place.line).second)
      sites.emplace_back(places, binding->launch, std::move(mismatches));
  }
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) site->add_to(findings);
}

}  // namespace cuwhy::causes
