#include "inspect/verdict.h"

#include <algorithm>

#include "inspect/libraries.h"

namespace cuwhy::inspect {
namespace {

using image::Entry;

// Large libraries hold modules for each generation and choose among them, so most GPUs cannot load many of them.
bool dispatches(const Binary& binary) {
  constexpr size_t kManyModules = 64;
  return nvidia_library(binary.path) || binary.modules.size() >= kManyModules;
}

bool is_specialised(const Code& code) {
  if (code.module.role == image::Module::Role::in_data) return true;
  return std::ranges::none_of(code.module.entries,
                              [](const Entry& e) { return e.arch.scope == target::Arch::Scope::portable; });
}

Judgement count_modules(const std::vector<Code>& modules, const image::Machine& machine) {
  Judgement judgement;
  for (const Code& code : modules) {
    const Entry* entry = pick(code.module, machine);
    if (!entry) {
      ++judgement.missing;
      if (!is_specialised(code)) judgement.stranded.push_back(&code);
    } else if (entry->kind == Entry::Kind::ptx) {
      ++judgement.jit;
      judgement.jit_in_data += code.module.role == image::Module::Role::in_data;
      judgement.ptx_bytes += entry->size;
    } else {
      ++judgement.native;
    }
  }
  return judgement;
}

// Where the result of an -rdc link does not suit the GPU, the driver links its units anew.
void count_units(const Binary& binary, const image::Machine& machine, Judgement& judgement) {
  if (binary.units.empty() || (judgement.missing == 0 && !binary.link_is_deferred)) return;
  const Judgement units = count_modules(binary.units, machine);
  if (binary.link_is_deferred) ++judgement.missing;
  if (units.missing > 0) return;
  --judgement.missing;
  if (judgement.stranded.size() > judgement.missing) judgement.stranded.pop_back();
  ++(units.jit > 0 ? judgement.jit : judgement.native);
  judgement.ptx_bytes += units.ptx_bytes;
}

Judgement judge_code(const Binary& binary, const image::Machine& machine) {
  Judgement judgement = count_modules(binary.modules, machine);
  count_units(binary, machine, judgement);
  if (dispatches(binary)) judgement.stranded.clear();
  // PTX among a library's data is a store, from which it compiles a piece at a time by design, as cuFFT does.
  const uint64_t jit = judgement.jit - (judgement.native > 0 ? judgement.jit_in_data : 0);
  if (jit > (dispatches(binary) ? judgement.native : 0)) {
    judgement.verdict = Verdict::jit;
  } else if (judgement.native > 0) {
    judgement.verdict = Verdict::native;
  } else if (judgement.missing > 0) {
    judgement.verdict = Verdict::none;
  }
  return judgement;
}

// A program runs on any driver of its toolkit's major release, or later, that knows the GPU.
bool is_new_enough(const Binary& binary, const image::Machine& machine) {
  const target::Driver* first = target::first_driver_for_gpu(machine.gpu.sm);
  return !machine.driver ||
         (machine.driver->cuda / 1000 >= binary.toolkit / 1000 && (!first || machine.driver->cuda >= first->cuda));
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"no-device-code", "native", "jit", "none"};
  return kNames[static_cast<int>(verdict)];
}

Judgement judge(const Binary& binary, const image::Machine& machine) {
  Judgement judgement = judge_code(binary, machine);
  if (judgement.verdict == Verdict::no_device_code) return judgement;
  if (!is_new_enough(binary, machine)) {
    judgement = {.verdict = Verdict::none, .missing = judgement.native + judgement.jit + judgement.missing};
  }
  if (judgement.verdict != Verdict::none || !machine.driver) return judgement;
  // That CUDA 13.2 lets an Orin run desktop code is no reason to blame the driver for a build that is not for it.
  if (judge_code(binary, {machine.gpu, std::nullopt, machine.force_jit}).verdict == Verdict::none) return judgement;
  const auto last = target::last_driver_for_gpu(machine.gpu.sm);
  for (const target::Driver& driver : target::known_drivers()) {
    if (driver.cuda <= machine.driver->cuda || (last && driver.cuda > last->cuda)) continue;
    const image::Machine newer = {machine.gpu, driver, machine.force_jit};
    if (is_new_enough(binary, newer) && judge_code(binary, newer).verdict != Verdict::none) {
      judgement.needed_cuda = driver.cuda;
      break;
    }
  }
  return judgement;
}

std::string carried(const Binary& binary) {
  image::Module all;
  for (const std::vector<Code>* list : {&binary.modules, &binary.units}) {
    for (const Code& code : *list)
      all.entries.insert(all.entries.end(), code.module.entries.begin(), code.module.entries.end());
  }
  return all.carried();
}

}  // namespace cuwhy::inspect
