#include "causes/meeting_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "causes/wording.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::AccessFault;
using report::Finding;
using Kind = AccessFault::Kind;

// "lanes 0 to 3, 8", "lane 5"
std::string lanes_in(uint32_t mask) {
  std::vector<std::string> runs;
  for (uint64_t left = mask; left != 0;) {
    const int first = std::countr_zero(left), end = first + std::countr_one(left >> first);
    runs.push_back(end - first == 1 ? fmt::to_string(first) : fmt::format("{} to {}", first, end - 1));
    left = left >> end << end;
  }
  return fmt::format("{} {}", std::has_single_bit(mask) ? "lane" : "lanes", fmt::join(runs, ", "));
}

void note_place(Places& places, const std::vector<facts::SourceLine>& lines, const char* text, const char* role,
                Finding& finding) {
  if (const facts::SourceLine* line = own_line(lines))
    finding.notes.push_back(text + where(places.of_line(*line), role, finding));
}

Finding finding_for(Places& places, const AccessFault& fault) {
  const facts::Counterpart& others = *fault.counterpart;
  const std::string kernel = short_name(fault.launch.kernel);
  Finding finding = {.kind = fault.kind == Kind::barrier_divergence ? "barrier-divergence" : "warp-mask"};
  locate(places, fault, finding);
  if (fault.kind == Kind::barrier_divergence) {
    finding.message = fmt::format("in kernel `{}`, only some threads of a block come to this barrier", kernel);
    finding.notes = {threads_note(fault, "is missing", "are missing")};
    note_place(places, others.lines, "they wait at another barrier instead,", "other barrier", finding);
    finding.help =
        "every thread of the block must reach the same barrier: move it out of the branch, or give the loop "
        "the same count in all threads";
  } else if (others.missing_lanes == 0) {
    finding.message = fmt::format("in kernel `{}`, lanes call a warp-wide function whose mask leaves them out", kernel);
    finding.notes = {fmt::format("the mask {:#010x} names {}", others.mask,
                                 others.mask == 0 ? "no lane" : "only " + lanes_in(others.mask)),
                     threads_note(fault)};
    finding.help =
        "the mask must name every lane that calls: 0xffffffff if all do; the size of a group goes into `width`";
  } else {
    finding.message = fmt::format("in kernel `{}`, a warp-wide function waits for lanes that never call it", kernel);
    finding.notes = {
        fmt::format("the mask {:#010x} names {}, which went elsewhere", others.mask, lanes_in(others.missing_lanes)),
        threads_note(fault, "waits", "wait")};
    finding.help =
        "let all lanes of the mask make the call, or take the mask from __ballot_sync(0xffffffff, condition) "
        "before the branch";
  }
  if (fault.kind == Kind::barrier_divergence || others.missing_lanes != 0)
    note_place(places, others.branch, "they left at the branch", "branch", finding);
  conclude(places, fault, finding);
  return finding;
}

// Once threads have parted, they miss each other at later barriers too.
bool is_echo_of(const AccessFault& fault, const AccessFault& other) {
  const auto rank = [](const AccessFault& each) {
    return std::tuple(!own_line(each.lines), each.counterpart->branch.empty(), each.lines);
  };
  return fault.kind == Kind::barrier_divergence && other.kind == fault.kind && is_same_launch(fault, other) &&
         rank(other) < rank(fault);
}

}  // namespace

std::vector<std::pair<size_t, Finding>> meeting_findings(Places& places, const Faults& all) {
  Faults kept;
  std::ranges::copy_if(all, std::back_inserter(kept), [&](const auto& entry) {
    return entry.second.kind > Kind::data_race &&
           std::ranges::none_of(all, [&](const auto& other) { return is_echo_of(entry.second, other.second); });
  });
  std::vector<std::pair<size_t, Finding>> findings;
  for (const auto& [order, fault] : merged_by_site(kept)) findings.emplace_back(order, finding_for(places, fault));
  return findings;
}

}  // namespace cuwhy::causes
