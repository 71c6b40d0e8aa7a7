#include "causes/stall_findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/wording.h"
#include "support/text.h"
#include "target/jit.h"

namespace cuwhy::causes {
namespace {

using report::Finding;

constexpr double kFirstWordOnWait = 5, kSoonestRepeat = 15;

struct Culprit {
  const inspect::Binary* binary = nullptr;  // null for PTX that is made or read at run time
  uint64_t ptx_bytes = 0;
};

// A shared runtime before CUDA 11.7 compiles every binary's PTX in the first call, whoever makes that.
Culprit find_culprit(Binaries& binaries, const facts::Compilation& compilation, const inspect::Platform& platform) {
  if (compilation.ptx_bytes != 0) return {nullptr, compilation.ptx_bytes};
  const auto weigh = [&](const std::string& path) {
    const inspect::Binary* binary = binaries.at(path);
    return Culprit{binary, binary ? judge(*binary, platform.machine).ptx_bytes : 0};
  };
  const std::vector<std::string> callers = callers_of(compilation.call);
  Culprit most = callers.empty() ? Culprit{} : weigh(callers[0]);
  if (most.ptx_bytes != 0) return most;
  for (const std::string& path : compilation.binaries) {
    const Culprit other = weigh(path);
    const bool loads_eagerly =
        other.binary && other.binary->toolkit != 0 && other.binary->toolkit < target::kFirstLazyRuntime;
    if ((loads_eagerly || std::ranges::count(callers, path) > 0) && other.ptx_bytes > most.ptx_bytes) most = other;
  }
  return most.ptx_bytes != 0 ? most : Culprit{};
}

std::string why_compiled(const Culprit& culprit, const inspect::Platform& platform) {
  if (!culprit.binary) return "PTX that the program loads at run time";
  return fmt::format("the PTX of {}, {}", inspect::title(culprit.binary->path),
                     platform.machine.force_jit ? "because CUDA_FORCE_PTX_JIT is set"
                                                : "which lacks machine code for " + platform.describe());
}

std::string called_at(Places& places, const facts::Call& call, Finding& finding) {
  const std::string library = library_call(places, call);
  return (library.empty() ? is_launch(call) ? "a launch" : call.api : library) +
         where(places.of_call(call), "", finding);
}

std::string compilation_line(Places& places, Binaries& binaries, const facts::Compilation& compilation) {
  const inspect::Platform platform = platform_of(compilation.machine);
  const Culprit culprit =
      compilation.is_ours ? Culprit{nullptr, compilation.ptx_bytes} : find_culprit(binaries, compilation, platform);
  Finding unused;
  const std::string what = compilation.is_ours
                               ? "the checked copy of a kernel" + where(places.of_call(compilation.call), "", unused)
                               : why_compiled(culprit, platform);
  const std::string cost = culprit.ptx_bytes == 0 ? "" : ": " + jit_cost(culprit.ptx_bytes, platform.machine.gpu);
  return fmt::format("for {:.0f} s the driver has been compiling {}{}", compilation.seconds, what, cost);
}

Finding compilation_finding(Places& places, const Culprit& culprit, const facts::Compilation& compilation) {
  const inspect::Platform platform = platform_of(compilation.machine);
  Finding finding = {.kind = "jit-stall",
                     .severity = report::Severity::warning,
                     .message = fmt::format("the driver spent {:.0f} s compiling {}", compilation.seconds,
                                            why_compiled(culprit, platform)),
                     .place = places.of_call(compilation.call),
                     .help = "compile it to a cubin ahead of time, or keep the driver's cache between runs"};
  name_library(places, compilation.call, finding);
  if (culprit.binary) {
    finding.notes.push_back("it carries " + carried(*culprit.binary));
    finding.cause = server_build(*culprit.binary, platform);
    finding.help = remedy(*culprit.binary, platform);
  }
  if (culprit.ptx_bytes != 0) {
    finding.notes.push_back("in all it has " + jit_cost(culprit.ptx_bytes, platform.machine.gpu));
    finding.notes.push_back(cache_note(culprit.ptx_bytes, platform));
  }
  return finding;
}

// "kernel `a`, launched at app.cu:9", or with several "one of ...".
std::string suspects(Places& places, const facts::Wait& wait, Finding& finding) {
  std::vector<std::string> names;
  for (const facts::Launch& launch : wait.unfinished) {
    const std::string place = where(places.of_call(launch.call), "launch", finding);
    names.push_back(fmt::format("`{}`{}", short_name(launch.kernel), place.empty() ? "" : " (launched" + place + ")"));
  }
  if (names.empty()) return "the GPU";
  return fmt::format("{} {}", names.size() == 1 ? "kernel" : "one of the kernels", fmt::join(names, ", "));
}

std::string wait_text(Places& places, const facts::Wait& wait, std::string_view verb, Finding& finding) {
  const std::string call = called_at(places, wait.call, finding);
  return fmt::format("{} {} {:.0f} s for {}", call, verb, wait.seconds, suspects(places, wait, finding));
}

Finding wait_finding(Places& places, const facts::Wait& wait) {
  Finding finding = {.kind = "deadlock",
                     .place = places.of_call(wait.unfinished.size() == 1 ? wait.unfinished[0].call : wait.call),
                     .help =
                         "look for a loop that never ends, or a wait for a thread or block that cannot get there; if "
                         "it is only slow, give it more time"};
  finding.notes = {wait_text(places, wait, "had waited", finding)};
  if (wait.unfinished.size() == 1) finding.kernel = short_name(wait.unfinished[0].kernel);
  finding.message =
      fmt::format("{} had not ended when the program was stopped",
                  finding.kernel.empty() ? "a wait for the GPU" : fmt::format("kernel `{}`", finding.kernel));
  finding.related.push_back({"wait", places.of_call(wait.call)});
  return finding;
}

}  // namespace

std::vector<Finding> stall_findings(Places& places, Binaries& binaries, const std::vector<facts::Fact>& facts,
                                    Fate fate) {
  std::vector<Finding> findings;
  std::vector<std::pair<Culprit, facts::Compilation>> compilations;  // one for each binary
  for (const facts::Fact& fact : facts) {
    if (const auto* wait = std::get_if<facts::Wait>(&fact.what); wait && fate.stopped) {
      Finding finding = wait_finding(places, *wait);
      if (std::ranges::count(findings, finding.place, &Finding::place) == 0) findings.push_back(std::move(finding));
    }
    const auto* compilation = std::get_if<facts::Compilation>(&fact.what);
    if (!compilation || compilation->is_ours) continue;
    const Culprit culprit = find_culprit(binaries, *compilation, platform_of(compilation->machine));
    const auto same =
        std::ranges::find(compilations, culprit.binary, [](const auto& known) { return known.first.binary; });
    if (same == compilations.end()) {
      compilations.emplace_back(culprit, *compilation);
    } else {
      same->second.seconds += compilation->seconds;
    }
  }
  for (const auto& [culprit, compilation] : compilations)
    findings.push_back(compilation_finding(places, culprit, compilation));
  return findings;
}

bool Progress::is_due(uint64_t fact, double seconds, double first) {
  is_stalled_ = true;
  double& due = next_due_.try_emplace(fact, first).first->second;
  if (seconds < due) return false;
  due = std::max(2 * seconds, kSoonestRepeat);
  return true;
}

std::string Progress::update(const std::vector<facts::Fact>& facts) {
  is_stalled_ = false;
  std::string lines;
  const auto say = [&](const std::string& line) { lines += fmt::format("cuwhy: {}\n", report::printable(line)); };
  for (const facts::Fact& fact : facts) {
    const auto* compilation = std::get_if<facts::Compilation>(&fact.what);
    if (compilation && !compilation->has_ended && is_due(fact.id, compilation->seconds, 0))
      say(compilation_line(places_, binaries_, *compilation));
    Finding unused;
    const auto* wait = std::get_if<facts::Wait>(&fact.what);
    if (wait && is_due(fact.id, wait->seconds, kFirstWordOnWait)) say(wait_text(places_, *wait, "has waited", unused));
  }
  return lines;
}

}  // namespace cuwhy::causes
