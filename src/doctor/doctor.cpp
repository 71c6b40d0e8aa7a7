#include "doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>

#include "doctor/faults.h"
#include "inspect/libraries.h"

namespace cuwhy::doctor {
namespace {

using report::Finding;

// False if the first GPU, which the libraries would use, runs no kernel.
bool try_gpus(const Setup& setup, double seconds, Diagnosis& diagnosis) {
  bool first_works = false;
  for (size_t device = 0; device < setup.probe->gpus.size(); ++device) {
    const Outcome outcome = probe_launch(static_cast<int>(device), seconds);
    const std::string what = fmt::format("a kernel on GPU {}", device);
    diagnosis.description.push_back({"tried/" + what, outcome.to_text()});
    if (!outcome.ok()) diagnosis.report.findings.push_back(probe_fault(what, outcome));
    if (device == 0) first_works = outcome.ok();
  }
  return first_works;
}

// A failure confirms what the library's files had shown, if they showed anything.
void blame(const Installed& library, const Outcome& outcome, std::vector<Finding>& findings) {
  const inspect::Library* known = inspect::nvidia_library(library.soname);
  const auto explains = std::ranges::find_if(findings, [&](const Finding& finding) {
    const bool related = inspect::nvidia_library(finding.place.file) == known &&
                         version_in_name(finding.place.file).starts_with(std::to_string(library.major));
    return related && (finding.kind != "jit-stall" || outcome.end == Outcome::End::timed_out);
  });
  if (explains == findings.end()) {
    findings.push_back(probe_fault(std::string(known->name), outcome));
    findings.back().place.file = library.path;
  } else {
    explains->notes.push_back("when it is tried, " + outcome.to_text());
    if (explains->kind != "jit-stall") explains->severity = report::Severity::error;
  }
}

void try_libraries(const Setup& setup, double seconds, Diagnosis& diagnosis) {
  for (const LibraryProbe& probe : library_probes()) {
    const std::string key = fmt::format("tried/{}", inspect::nvidia_library(std::string(probe.stem))->name);
    const auto newest = std::ranges::find(setup.libraries, probe.stem, &Installed::stem);
    if (newest == setup.libraries.end()) {
      diagnosis.description.push_back({key, "not installed"});
      continue;
    }
    const Outcome outcome = run_in_child(seconds, [&](Child& child) { probe.work(child, newest->path); });
    diagnosis.description.push_back({key, outcome.to_text()});
    if (!outcome.ok()) blame(*newest, outcome, diagnosis.report.findings);
  }
}

std::string verdict_of(const Setup& setup, const Diagnosis& diagnosis) {
  const std::string tally = report::tally(diagnosis.report);
  if (!setup.probe) return fmt::format("{} in these files; the driver and the libraries were not tried.", tally);
  if (setup.driver_works()) {
    return fmt::format(
        "CUDA {}: {}.",
        diagnosis.report.exit_status() == 0 ? "works on this machine" : "starts, but not all of it works", tally);
  }
  const bool has_fault = diagnosis.report.exit_status() != 0;
  return fmt::format(
      "{}: {}. `cuwhy run` can run and check a program without a GPU, on its CPU device (--device cpu).",
      diagnosis.has_gpu || has_fault ? "CUDA does not work on this machine" : "This machine has no NVIDIA GPU", tally);
}

}  // namespace

Diagnosis examine(const image::Root& root, double seconds) {
  Setup setup(root);
  if (root.is_this_machine()) setup.ask_driver(seconds);

  Diagnosis diagnosis = {.has_gpu = setup.gpu || setup.has_hardware(), .description = describe(setup)};
  std::vector<Finding>& findings = diagnosis.report.findings;
  if (auto fault = driver_fault(setup)) findings.push_back(std::move(*fault));
  std::ranges::move(library_faults(setup), std::back_inserter(findings));
  if (setup.driver_works() && try_gpus(setup, seconds, diagnosis)) try_libraries(setup, seconds, diagnosis);
  diagnosis.verdict = verdict_of(setup, diagnosis);
  return diagnosis;
}

}  // namespace cuwhy::doctor
