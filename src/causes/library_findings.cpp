#include "causes/library_findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "causes/stall_findings.h"
#include "causes/wording.h"
#include "facts/foreign.h"
#include "inspect/libraries.h"
#include "target/jit.h"
#include "target/statuses.h"

namespace cuwhy::causes {
namespace {

using inspect::Verdict;
using report::Finding;
using target::megabytes;

constexpr int kNoCode = 209, kPtxTooNew = 222, kJitIsOff = 223, kInvalidDeviceFunction = 98;
constexpr uint32_t kFirstModernRuntime = 12000;

bool mentions(std::string_view text, std::string_view word) { return text.find(word) != std::string_view::npos; }

std::string function_named_in(std::string_view line, std::string_view prefix) {
  for (size_t start = line.find(prefix); start != std::string_view::npos; start = line.find(prefix, start + 1)) {
    const auto* end =
        std::find_if(line.begin() + start, line.end(), [](unsigned char c) { return !std::isalnum(c) && c != '_'; });
    if (end != line.end() && *end == '(') return {line.begin() + start, end};
  }
  return "";
}

std::string status_name(const facts::LoadFailure& failure) {
  const bool from_runtime = mentions(failure.call.api, "cuda") || failure.status == kInvalidDeviceFunction;
  const target::Status* status = find_status(from_runtime ? target::Api::runtime : target::Api::driver, failure.status);
  return fmt::format("{} ({})", status ? status->name : "status", failure.status);
}

// For code that the file's verdict does not cover: one module of many, or an image that the program loads itself.
Finding unloadable_image(const facts::LoadFailure& failure, const inspect::Platform& platform,
                         const std::string& path) {
  Finding finding = {
      .message = fmt::format("device code that {} loads does not run on {}", inspect::title(path), platform.describe()),
      .help = fmt::format(
          "build it with `-gencode arch=compute_{0},code=sm_{0}`; `cuwhy inspect` shows what a file carries",
          platform.machine.gpu.sm)};
  if (failure.status == kPtxTooNew) finding.cause = {"driver-too-old", "its PTX is newer than the driver"};
  if (failure.status == kJitIsOff)
    finding.notes = {"it has only PTX for this GPU, and CUDA_DISABLE_PTX_JIT forbids compiling that"};
  return finding;
}

std::optional<Finding> load_finding(Places& places, Binaries& binaries, const facts::LoadFailure& failure,
                                    const std::string& path, Fate fate) {
  const inspect::Binary* binary = binaries.at(path);
  if (!binary) return std::nullopt;
  const inspect::Platform platform = platform_of(failure.machine);
  const inspect::Judgement judgement = judge(*binary, platform.machine);
  const bool in_library = places.is_library_call(failure.call.stack), unseen = failure.status == 0;
  const bool file_explains = judgement.verdict == Verdict::none || !judgement.stranded.empty();
  if (unseen && (!in_library || judgement.verdict != Verdict::none || binary->toolkit >= kFirstModernRuntime))
    return std::nullopt;
  if (failure.status == kInvalidDeviceFunction && !file_explains) return std::nullopt;
  // Libraries try modules for other GPUs and go on to the next, and so may a program that loads images itself.
  const bool certain = judgement.verdict == Verdict::none || (!in_library && is_launch(failure.call));
  const bool expected = facts::is_vendor_binary(path) && (judgement.verdict != Verdict::jit || judgement.missing == 0);
  if (!certain && (expected || !fate.failed)) return std::nullopt;

  Finding finding = file_explains ? advise({binary, 1}, platform).front() : unloadable_image(failure, platform, path);
  finding.kind = "no-kernel-image";
  finding.severity = unseen && !fate.failed ? report::Severity::warning : report::Severity::error;
  finding.place = places.of_call(failure.call);
  finding.related = {{"inner", {.file = path}}};
  finding.notes.insert(
      finding.notes.begin(),
      unseen
          ? "every call that needs one of its kernels fails; its CUDA runtime is too old to show cuwhy which"
          : fmt::format("{} got {}", is_launch(failure.call) ? "the launch" : failure.call.api, status_name(failure)));
  if (const std::string call = library_call(places, failure.call); !call.empty()) {
    finding.message = unseen ? fmt::format("{}; it is first used by {}", finding.message, call)
                             : fmt::format("{} fails: {}", call, finding.message);
  }
  return finding;
}

// One for each binary. The runtime may load a module in any call, but it is the launch that fails for lack of it.
std::vector<Finding> load_findings(Places& places, Binaries& binaries, std::vector<const facts::LoadFailure*> failures,
                                   Fate fate) {
  std::ranges::stable_sort(failures, std::greater(), [](const facts::LoadFailure* one) {
    return std::pair(one->status != 0, is_launch(one->call));
  });
  std::vector<Finding> findings;
  std::set<std::string> blamed;
  for (const facts::LoadFailure* failure : failures) {
    const std::vector<std::string> callers = callers_of(failure->call);
    if (callers.empty()) continue;
    const inspect::Library* library = inspect::nvidia_library(callers[0]);
    const std::string culprit = library ? std::string(library->name) : callers[0];
    auto finding = blamed.contains(culprit) ? std::nullopt : load_finding(places, binaries, *failure, callers[0], fate);
    if (!finding) continue;
    blamed.insert(culprit);
    findings.push_back(std::move(*finding));
  }
  return findings;
}

void add_holders(Places& places, const facts::Exhaustion& exhaustion, Finding& finding) {
  if (exhaustion.total_bytes == 0) {
    finding.notes.emplace_back(
        "there is no room even for a context, so other processes hold the memory; nvidia-smi lists them");
    return;
  }
  const uint64_t used = exhaustion.total_bytes - exhaustion.free_bytes;
  finding.notes.push_back(
      fmt::format("the GPU has {} free of {}: this process holds {}, other processes and the driver {}",
                  megabytes(exhaustion.free_bytes), megabytes(exhaustion.total_bytes), megabytes(exhaustion.held_bytes),
                  megabytes(used - std::min(used, exhaustion.held_bytes))));
  for (const facts::Leak& holder : exhaustion.holders) {
    const facts::Call& call = *holder.first.allocation;
    const std::string library = library_call(places, call);
    finding.notes.push_back(fmt::format("{} came from {}{}", megabytes(holder.bytes),
                                        library.empty() ? call.api : library,
                                        where(places.of_call(call), "allocation", finding)));
  }
}

void explain_exhaustion(Places& places, const facts::Exhaustion& exhaustion, Fate fate,
                        std::vector<Finding>& findings) {
  const report::Place place = places.of_call(exhaustion.call);
  const std::string call = library_call(places, exhaustion.call);
  if (call.empty()) {
    const auto known = std::ranges::find_if(
        findings, [&](const Finding& one) { return one.kind == "api-error" && one.place == place; });
    if (known != findings.end() && exhaustion.wanted_bytes <= exhaustion.total_bytes)
      add_holders(places, exhaustion, *known);
    return;
  }
  if (!fate.failed) return;
  Finding finding = {
      .kind = "api-error",
      .message = fmt::format("{} fails: the GPU's memory is exhausted", call),
      .place = place,
      .help = "free what is no longer needed before this call, make the work smaller, or end what else uses the GPU"};
  if (exhaustion.wanted_bytes != 0)
    finding.notes.push_back(fmt::format("it asked {} for {}", exhaustion.call.api, megabytes(exhaustion.wanted_bytes)));
  add_holders(places, exhaustion, finding);
  findings.push_back(std::move(finding));
}

}  // namespace

const inspect::Binary* Binaries::at(const std::string& path) {
  auto known = read_.find(path);
  if (known == read_.end()) known = read_.emplace(path, inspect::read_binary(path)).first;
  return known->second ? &*known->second : nullptr;
}

std::vector<std::string> callers_of(const facts::Call& call) {
  std::vector<std::string> paths;
  for (const facts::Frame& frame : call.stack) {
    const bool is_driver = facts::is_runtime_binary(frame.binary) || mentions(frame.binary, "/libnvidia-");
    if (!frame.binary.empty() && !is_driver && std::ranges::count(paths, frame.binary) == 0)
      paths.push_back(frame.binary);
  }
  return paths;
}

inspect::Platform platform_of(const facts::Machine& machine) {
  target::Gpu gpu = target::gpu_with_capability(machine.sm);
  if (!gpu.tegra) gpu.name = "this GPU";
  const image::Root root;
  inspect::Platform platform = inspect::make_platform(gpu, target::driver_for_cuda(machine.cuda), &root);
  apply_environment(platform, [&](const char* name) {
    const auto value = machine.variables.find(name);
    return value == machine.variables.end() ? nullptr : value->second.c_str();
  });
  return platform;
}

std::string library_call(Places& places, const facts::Call& call) {
  if (!places.is_library_call(call.stack) || call.passed || facts::is_call_through_binding(call.stack)) return "";
  // The outermost of the libraries, since cuDNN calls cuBLAS and cuBLAS calls cuBLASLt.
  for (auto frame = call.stack.rbegin(); frame != call.stack.rend(); ++frame) {
    if (facts::is_runtime_binary(frame->binary)) continue;
    const report::Place symbol = places.symbol_at(*frame);
    const bool is_entry_point = symbol.line == 0 && !symbol.function.starts_with("cudart");
    const inspect::Library* by_function = is_entry_point ? inspect::nvidia_library("lib" + symbol.function) : nullptr;
    const inspect::Library* library = by_function ? by_function : inspect::nvidia_library(frame->binary);
    if (!library) continue;
    // An entry point that only jumps to another leaves no frame, so the user's line knows better.
    const std::string line = places.source_line(places.of_call(call));
    const std::string written = function_named_in(line, library->prefix.substr(3));
    const std::string function =
        by_function && (written.empty() || mentions(line, symbol.function)) ? symbol.function : written;
    return function.empty() ? fmt::format("a call of {}", library->name)
                            : fmt::format("{}'s {}", library->name, function);
  }
  const std::vector<std::string> callers = callers_of(call);
  return callers.empty() || !facts::is_vendor_binary(callers[0]) ? "" : "a call of " + inspect::title(callers[0]);
}

void name_library(Places& places, const facts::Call& call, Finding& finding) {
  const std::string called = library_call(places, call);
  if (called.empty()) return;
  finding.message = fmt::format("in {}, {}", called, finding.message);
  if (const std::vector<std::string> callers = callers_of(call); !callers.empty())
    finding.related.push_back({"inner", {.file = callers[0]}});
}

void add_library_findings(Places& places, const std::vector<facts::Fact>& facts, Fate fate,
                          std::vector<Finding>& findings) {
  Binaries binaries;
  std::vector<const facts::LoadFailure*> failures;
  for (const facts::Fact& fact : facts) {
    if (const auto* failure = std::get_if<facts::LoadFailure>(&fact.what)) failures.push_back(failure);
    if (const auto* exhaustion = std::get_if<facts::Exhaustion>(&fact.what))
      explain_exhaustion(places, *exhaustion, fate, findings);
  }
  std::vector<Finding> first = load_findings(places, binaries, failures, fate);
  std::erase_if(findings, [&](const Finding& finding) {
    const bool same_status = std::ranges::any_of(
        std::array{kNoCode, kPtxTooNew, kJitIsOff, kInvalidDeviceFunction},
        [&](int status) { return mentions(finding.message, find_status(target::Api::runtime, status)->meaning); });
    return finding.kind == "api-error" && !first.empty() &&
           (same_status || std::ranges::count(first, finding.place, &Finding::place) > 0);
  });
  findings.insert(findings.begin(), first.begin(), first.end());
  std::ranges::move(stall_findings(places, binaries, facts, fate), std::back_inserter(findings));
}

}  // namespace cuwhy::causes
