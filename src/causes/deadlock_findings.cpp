#include "causes/deadlock_findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/wording.h"
#include "facts/foreign.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using facts::Waiters;
using report::Finding;
using For = facts::Waiting::For;

report::Place place_of(const Places& places, const Waiters& waiters) {
  const auto& lines = waiters.where.lines;
  const auto own = std::ranges::find_if_not(lines, facts::is_foreign_source, &facts::SourceLine::file);
  return own == lines.end() ? report::Place() : places.of_line(*own);
}

// Follows "waits" or "wait", and the place.
const char* wanted_by(For what) {
  switch (what) {
    case For::poll:
    case For::load: return "for a value in memory that nobody can change";
    case For::mbarrier: return "for a phase of an mbarrier that nobody can complete";
    case For::nothing: return "in a loop that reads no memory and cannot end";
    case For::warp: return "for lanes that the mask names and that do not come";
    case For::barrier: return "at a barrier, for the rest of the block";
    case For::cluster: return "at a barrier, for the rest of the cluster";
  }
  return "";
}

std::string note_on(const Places& places, const facts::Launch& launch, const Waiters& waiters, Finding& finding) {
  const std::string first = fmt::format("thread {} of block {}", coordinates(waiters.first_thread, launch.block),
                                        coordinates(waiters.first_block, launch.grid));
  const std::string wait = where(place_of(places, waiters), "wait", finding) + " " + wanted_by(waiters.where.what);
  if (waiters.threads == 1) return fmt::format("{} waits{}", first, wait);
  return fmt::format("{} threads of {} wait{}; the first is {}", grouped(waiters.threads),
                     counted(waiters.blocks, "block"), wait, first);
}

void explain(const facts::Deadlock& deadlock, Finding& finding) {
  const auto any = [&](For what) {
    return std::ranges::any_of(deadlock.waiters, [&](const Waiters& waiters) { return waiters.where.what == what; });
  };
  switch (deadlock.waiters.front().where.what) {
    case For::poll:
    case For::load:
      finding.help =
          deadlock.unstarted_blocks != 0
              ? "a block must not wait for one that may not have started: split the kernel in two, or launch it "
                "cooperatively, with no more blocks than fit at once"
          : any(For::barrier) || any(For::warp) || any(For::cluster)
              ? "a thread that spins holds up the others at their barrier: write the value before the barrier, or "
                "wait for it after"
              : "see that some thread writes the value on every path, and that a lock is released and starts unlocked";
      return;
    case For::mbarrier:
      finding.help = "make the barrier's count, and the bytes that it expects, match what arrives in each phase";
      return;
    case For::nothing:
      finding.help =
          "if the loop waits for another thread, the compiler has moved its load out of it: read the value through "
          "an atomic or a volatile pointer";
      return;
    case For::warp:
      finding.cause = {"warp-mask", "the mask names lanes that wait somewhere else"};
      finding.help =
          "have all the lanes of the mask make this call, or take the mask from __ballot_sync before the branch";
      return;
    case For::barrier:
    case For::cluster:
      finding.cause = {"barrier-divergence", "the threads wait at different barriers, so none of them fills"};
      finding.help = "have all the threads that a barrier counts reach that same barrier";
      return;
  }
}

Finding finding_of(Places& places, const facts::Deadlock& deadlock) {
  Finding finding = {.kind = "deadlock",
                     .message = fmt::format("kernel `{}` can never end: all its threads wait, and cuwhy has stopped it",
                                            short_name(deadlock.launch.kernel)),
                     .place = place_of(places, deadlock.waiters.front()),
                     .count = 0};
  if (finding.place.line == 0) finding.place = places.of_call(deadlock.launch.call);
  for (const Waiters& waiters : deadlock.waiters) {
    finding.notes.push_back(note_on(places, deadlock.launch, waiters, finding));
    finding.count += waiters.threads;
  }
  if (deadlock.unstarted_blocks != 0)
    finding.notes.push_back(fmt::format("{} cannot start until another ends, since the GPU is full",
                                        counted(deadlock.unstarted_blocks, "more block")));
  add_launch(places, deadlock.launch, finding);
  explain(deadlock, finding);
  return finding;
}

bool is_about_barriers(const Finding& finding) {
  return finding.kind == "barrier-divergence" || finding.kind == "warp-mask";
}

}  // namespace

void add_deadlock_findings(Places& places, const std::vector<facts::Fact>& facts, std::vector<Finding>& findings) {
  for (const facts::Fact& fact : facts) {
    const auto* deadlock = std::get_if<facts::Deadlock>(&fact.what);
    if (deadlock == nullptr) continue;
    std::erase_if(findings, [](const Finding& other) {
      return other.kind == "api-error" && (other.message.find("LaunchTimeout") != std::string::npos ||
                                           other.message.find("LAUNCH_TIMEOUT") != std::string::npos);
    });
    Finding finding = finding_of(places, *deadlock);
    const auto says_it = [&](const Finding& other) {
      return other.kernel == finding.kernel &&
             (other.kind == finding.kind ? other.place == finding.place : finding.cause && is_about_barriers(other));
    };
    if (std::ranges::none_of(findings, says_it)) findings.push_back(std::move(finding));
  }
}

}  // namespace cuwhy::causes
