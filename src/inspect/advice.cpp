#include "inspect/advice.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>

#include "inspect/libraries.h"
#include "support/text.h"
#include "target/jit.h"

namespace cuwhy::inspect {
namespace {

using report::Finding;
using report::Severity;
using target::cuda_release;

constexpr double kNoticeableSeconds = 2;
constexpr uint32_t kFirstWithOneArmBuild = 13000;  // for servers and for Thor

// Which toolkits can build for this GPU.
std::string toolkits_for(const target::Gpu& gpu) {
  if (gpu.sm < 75) return gpu.sm < 50 ? "CUDA 11.8 or older" : "CUDA 12.9 or older";
  const target::Driver* first = target::first_driver_for_gpu(gpu.sm);
  // The driver of CUDA 12.7 came without a toolkit.
  return first ? fmt::format("CUDA {} or newer", cuda_release(first->cuda == 12070 ? 12080 : first->cuda))
               : "a newer CUDA";
}

// Where the JetPack is not known, the binary's own toolkit hints at it.
const target::JetPack& jetpack_for(const Binary& binary, const Platform& platform) {
  if (!platform.driver_is_assumed || binary.toolkit == 0) return *platform.jetpack;
  return target::likely_jetpack(platform.machine.gpu, binary.toolkit / 1000 * 1000 + 999);
}

std::string rebuild_remedy(const Binary& binary, const Platform& platform) {
  const target::Gpu& gpu = platform.machine.gpu;
  const std::string toolkit = platform.jetpack ? "JetPack's own nvcc" : toolkits_for(gpu);
  const bool packaged =
      binary.path.find("-packages/") != std::string::npos || binary.path.find(".whl/") != std::string::npos;
  return fmt::format(
      "{} with `-gencode arch=compute_{sm},code=sm_{sm}` (in CMake, `CMAKE_CUDA_ARCHITECTURES={sm}`), using {}",
      !packaged          ? "build it"
      : platform.jetpack ? "install the package's build for Jetson, or build it"
                         : "install a build of the package for this GPU, or build it",
      toolkit, fmt::arg("sm", gpu.sm));
}

std::string jetson_nvjpeg_remedy(const target::JetPack& jetpack) {
  std::string text = fmt::format(
      "there is no nvJPEG for Tegra in the CUDA {} of {}: use the hardware codec through the Jetson Multimedia API "
      "(NvJPEGEncoder, NvJPEGDecoder), or libjpeg-turbo",
      cuda_release(jetpack.cuda), jetpack.name);
  if (jetpack.newest_cuda < target::kFirstTegraNvjpeg) return text;
  return text + fmt::format("; or install NVIDIA's CUDA upgrade package for Jetson, {} to {}, which has one",
                            cuda_release(target::kFirstTegraNvjpeg), cuda_release(jetpack.newest_cuda));
}

std::string jetson_remedy(const Library& library, const target::JetPack& jetpack, const Platform& platform) {
  const bool upgraded = !platform.driver_is_assumed && platform.machine.driver->cuda >= target::kFirstTegraNvjpeg;
  if (library.name == "nvJPEG" && jetpack.cuda < target::kFirstTegraNvjpeg && !upgraded)
    return jetson_nvjpeg_remedy(jetpack);
  if (library.package.empty()) {
    return fmt::format(
        "JetPack does not include {}: use a build of it for Jetson if NVIDIA offers one, or do without it",
        library.name);
  }
  std::string text = fmt::format(
      "remove this copy and use the {} that comes with JetPack (its `{}*` packages, installed by "
      "`sudo apt install nvidia-jetpack`)",
      library.name, library.package);
  if (library.name == "cuDNN") text += fmt::format("; {} has cuDNN {}", jetpack.name, jetpack.cudnn);
  return text;
}

std::string driver_remedy(uint32_t cuda, const Platform& platform) {
  if (!platform.jetpack) {
    const uint32_t present = platform.machine.driver->cuda;
    const target::Driver* first = target::first_driver_for_gpu(platform.machine.gpu.sm);
    std::string update = fmt::format("update to {} or newer", to_text(target::driver_for_cuda(cuda)));
    if (first && present < first->cuda) return update;
    return fmt::format("{}, or use a build made with CUDA {}", update, cuda_release(present));
  }
  return fmt::format(
      "use a build made with the CUDA {} of {}, or move to CUDA {} with {}", cuda_release(platform.jetpack->cuda),
      platform.jetpack->name, cuda_release(cuda),
      cuda <= platform.jetpack->newest_cuda ? "NVIDIA's CUDA upgrade package for Jetson" : "a newer JetPack");
}

// Why what the binary carries is of no use, where that is not plain from the numbers.
void add_reasons(const Binary& binary, const Platform& platform, std::vector<std::string>& notes) {
  const target::Gpu& gpu = platform.machine.gpu;
  notes.push_back("it carries " + carried(binary));
  if (platform.machine.force_jit) notes.emplace_back("CUDA_FORCE_PTX_JIT=1 makes the driver ignore all machine code");
  const auto near = std::ranges::find_if(binary.all.cubins, [&](const auto& row) {
    return row.first.sm / 10 == gpu.sm / 10 && row.first.sm < gpu.sm && !runs_natively(row.first, gpu);
  });
  if (near != binary.all.cubins.end() && gpu.tegra) {
    notes.push_back(fmt::format("unlike a desktop GPU, a Jetson runs only machine code for exactly sm_{}, so not {}{}",
                                gpu.sm, sm_name(near->first), gpu.sm == 87 ? " (until CUDA 13.2)" : ""));
  } else if (near != binary.all.cubins.end()) {
    notes.push_back(fmt::format("{} runs on no other GPU than sm_{}", sm_name(near->first), near->first.sm));
  }
  if (gpu.tegra && binary.needs && binary.needs->machine == EM_X86_64) {
    notes.emplace_back("this file is for x86-64, which no Jetson runs; the verdict is on its device code alone");
  }
}

void explain_none(const Binary& binary, const Judgement& judgement, const Platform& platform, Finding& finding) {
  const target::Gpu& gpu = platform.machine.gpu;
  finding.message = fmt::format("{} has no code that runs on {}", title(binary.path), platform.describe());
  const auto suits = [&](const auto& row) { return compiles_for(row.first, gpu); };
  if (binary.all.ptx.empty()) {
    finding.notes.emplace_back("it has no PTX, from which the driver could compile code for other GPUs");
  } else if (std::ranges::none_of(binary.all.ptx, suits)) {
    finding.notes.push_back(fmt::format("its PTX is for {}, which cannot be compiled for sm_{}",
                                        compute_name(binary.all.ptx.begin()->first), gpu.sm));
  } else if (judgement.needed_cuda == 0 && platform.machine.driver) {
    finding.notes.emplace_back("its PTX is newer than any driver for this GPU");
  }
  if (judgement.needed_cuda == 0) return;
  finding.cause = {"driver-too-old", fmt::format("on this GPU it needs a driver for CUDA {} or newer",
                                                 cuda_release(judgement.needed_cuda))};
  finding.help = driver_remedy(judgement.needed_cuda, platform);
}

void explain_jit(const Binary& binary, const Judgement& judgement, const Platform& platform, Finding& finding) {
  const target::Gpu& gpu = platform.machine.gpu;
  finding.kind = "jit-stall";
  finding.message = fmt::format("{} lacks machine code for {}, so the driver must compile {} of PTX: {}",
                                title(binary.path), platform.describe(), target::megabytes(judgement.ptx_bytes),
                                to_text(target::estimate_jit(judgement.ptx_bytes, gpu)));
  const bool eager = binary.toolkit != 0 && binary.toolkit < target::kFirstLazyRuntime;
  finding.notes.push_back(
      eager
          ? fmt::format("it was built with CUDA {}, which compiles all of it in the first call; that looks like a hang",
                        cuda_release(binary.toolkit))
          : "that is for all of it; with lazy loading only the modules that are used are compiled");
  if (judgement.missing > 0 && judgement.native == 0) {
    finding.notes.push_back(fmt::format("{} of its {} modules have no code for this GPU at all",
                                        grouped(judgement.missing), grouped(judgement.missing + judgement.jit)));
  }
}

void explain_part(const Binary& binary, const Judgement& judgement, const Platform& platform, Finding& finding) {
  finding.message = fmt::format("{} of the {} modules in {} cannot be loaded on {}", grouped(judgement.missing),
                                grouped(judgement.native + judgement.jit + judgement.missing), title(binary.path),
                                platform.describe());
  constexpr size_t kMostNamed = 3;
  for (size_t i = 0; i < std::min(judgement.stranded.size(), kMostNamed); ++i) {
    const Code& code = *judgement.stranded[i];
    const std::string which = code.kernel.empty() ? "one" : fmt::format("the one with `{}`", demangled(code.kernel));
    finding.notes.push_back(fmt::format("{} has only {}", which, code.module.carried()));
  }
}

std::optional<Finding> finding_for(const Binary& binary, const Judgement& judgement, const Platform& platform) {
  const bool none = judgement.verdict == Verdict::none, jit = judgement.verdict == Verdict::jit;
  const bool stalls =
      jit && target::estimate_jit(judgement.ptx_bytes, platform.machine.gpu).most_seconds >= kNoticeableSeconds;
  const bool mostly_missing = jit && judgement.native == 0 && judgement.missing > judgement.jit;
  if (!none && !stalls && !mostly_missing && judgement.stranded.empty()) return std::nullopt;

  Finding finding = {.kind = "no-kernel-image",
                     .severity = none ? Severity::error : Severity::warning,
                     .place = {.file = binary.path},
                     .cause = server_build(binary, platform),
                     .help = remedy(binary, platform)};
  add_reasons(binary, platform, finding.notes);
  (none ? explain_none : stalls ? explain_jit : explain_part)(binary, judgement, platform, finding);
  return finding;
}

}  // namespace

std::string title(const std::string& path) {
  const Library* library = nvidia_library(path);
  return library ? fmt::format("{} ({})", library->name, image::file_name(path)) : image::file_name(path);
}

std::string remedy(const Binary& binary, const Platform& platform) {
  if (platform.machine.force_jit) {
    image::Machine unforced = platform.machine;
    unforced.force_jit = false;
    if (judge(binary, unforced).verdict < judge(binary, platform.machine).verdict) return "unset CUDA_FORCE_PTX_JIT";
  }
  const Library* library = nvidia_library(binary.path);
  if (!library) return rebuild_remedy(binary, platform);
  if (platform.jetpack) return jetson_remedy(*library, jetpack_for(binary, platform), platform);
  return fmt::format("install a release of {} that supports sm_{}: one for {}", library->name, platform.machine.gpu.sm,
                     toolkits_for(platform.machine.gpu));
}

std::optional<report::Cause> server_build(const Binary& binary, const Platform& platform) {
  const target::Gpu& gpu = platform.machine.gpu;
  if (!gpu.tegra || !binary.needs || binary.needs->machine != EM_AARCH64) return std::nullopt;
  if (gpu.sm >= 110 && binary.toolkit >= kFirstWithOneArmBuild) return std::nullopt;
  const bool has_tegra_code = std::ranges::any_of(
      binary.all.cubins, [](const auto& row) { return target::gpu_with_capability(row.first.sm).tegra; });
  const bool by_path = binary.path.find("sbsa") != std::string::npos;
  if (!by_path && (has_tegra_code || !nvidia_library(binary.path))) return std::nullopt;
  return report::Cause{"server-build",
                       fmt::format("this is a build for Arm servers (sbsa), {}; it does not belong on a Jetson",
                                   by_path ? "as its path shows" : "to judge by its lack of code for any Tegra")};
}

std::string cache_note(uint64_t ptx_bytes, const Platform& platform) {
  if (platform.jit_cache_bytes == 0) return "the driver's cache is switched off, so every run compiles it again";
  const uint64_t output = target::estimate_jit(ptx_bytes, platform.machine.gpu).output_bytes;
  const std::string result = fmt::format("the result, about {},", target::megabytes(output));
  const std::string cache = fmt::format("the driver's cache of {} MiB", grouped(platform.jit_cache_bytes >> 20));
  if (output <= platform.jit_cache_bytes)
    return fmt::format("{} fits {}, so later runs start at once if that is kept", result, cache);
  return fmt::format("{} does not fit {}, so every run compiles it again{}", result, cache,
                     output <= target::kLargestJitCache
                         ? fmt::format(" unless CUDA_CACHE_MAXSIZE={} is set", target::kLargestJitCache)
                         : "");
}

std::vector<Finding> advise(std::span<const Binary> binaries, const Platform& platform) {
  struct Group {
    Finding finding;
    uint64_t ptx_bytes = 0;
    std::vector<std::string> others;
  };
  std::vector<Group> groups;
  std::map<std::string, size_t> group_of;
  for (const Binary& binary : binaries) {
    const Judgement judgement = judge(binary, platform.machine);
    auto finding = finding_for(binary, judgement, platform);
    if (!finding) continue;
    const Library* library = nvidia_library(binary.path);
    const std::string key = !library ? binary.path
                                     : fmt::format("{} {} {} {}", library->name, binary.toolkit / 1000, finding->kind,
                                                   name_of(judgement.verdict));
    const auto [row, is_first] = group_of.emplace(key, groups.size());
    if (is_first) groups.push_back({std::move(*finding)});
    groups[row->second].ptx_bytes += judgement.ptx_bytes;
    if (!is_first) groups[row->second].others.push_back(image::file_name(binary.path));
  }
  std::vector<Finding> findings;
  for (auto& [finding, ptx_bytes, others] : groups) {
    const bool stalls = finding.kind == "jit-stall";
    finding.count += others.size();
    if (!others.empty()) finding.notes.push_back(fmt::format("the same goes for {}", fmt::join(others, ", ")));
    if (!others.empty() && stalls)
      finding.notes.push_back("in all: " + target::jit_cost(ptx_bytes, platform.machine.gpu));
    if (stalls) finding.notes.push_back(cache_note(ptx_bytes, platform));
    findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  return findings;
}

}  // namespace cuwhy::inspect
