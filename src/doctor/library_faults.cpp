#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "doctor/faults.h"
#include "image/elf.h"
#include "inspect/advice.h"
#include "inspect/libraries.h"
#include "support/files.h"

namespace cuwhy::doctor {
namespace {

using image::file_name;
using report::Finding;
using report::Severity;
using target::cuda_release;
using Findings = std::vector<Finding>;

// The release of the toolkit that a runtime belongs to, as far as its name tells.
uint32_t release_of(const Installed& runtime) {
  const std::string version = version_in_name(runtime.path);
  const auto release = target::find_driver(version.substr(0, version.find('.', version.find('.') + 1)));
  return release ? release->cuda : runtime.major * 1000;
}

// Several toolkits may stand side by side, so only the lack of any that suits the driver is an error.
void check_driver_age(const Setup& setup, Findings& findings) {
  const auto driver = setup.driver();
  std::vector<const Installed*> runtimes;  // newest first
  for (const Installed& library : setup.libraries) {
    if (library.stem == "libcudart") runtimes.push_back(&library);
  }
  if (!driver || runtimes.empty()) return;
  const target::Driver needed = target::driver_for_cuda(release_of(*runtimes.front()));
  const bool same_major = needed.cuda / 1000 <= driver->cuda / 1000;
  if (same_major && needed.ptx <= driver->ptx) return;
  findings.push_back(
      {.kind = "driver-too-old",
       .severity = runtimes.back()->major > driver->cuda / 1000 ? Severity::error : Severity::warning,
       .message = fmt::format("the driver is for CUDA {}, but CUDA {} is installed", cuda_release(driver->cuda),
                              cuda_release(needed.cuda)),
       .place = {.file = runtimes.front()->path},
       .notes =
           {same_major
                ? "machine code built with it runs, but its PTX fails with error 222, and newer calls with error 36"
                : "programs built with it fail with error 35"},
       .help = setup.jetson ? fmt::format("use JetPack's own CUDA {}, or a newer JetPack", cuda_release(driver->cuda))
                            : fmt::format("update to {} or newer, or use CUDA {}", to_text(needed),
                                          cuda_release(driver->cuda))});
}

void check_container(const Setup& setup, Findings& findings) {
  const bool one_arm_build = setup.gpu && setup.gpu->sm >= 110;
  if (!setup.jetson || one_arm_build || !setup.root.has("/usr/local/cuda/targets/sbsa-linux") ||
      setup.root.has("/usr/local/cuda/targets/aarch64-linux"))
    return;
  findings.push_back(
      {.kind = setup.container ? "not-tegra-container" : "server-build",
       .message = fmt::format("this is a Jetson, but {} CUDA is the build for Arm servers (sbsa)",
                              setup.container ? "the container's" : "its"),
       .place = {.file = "/usr/local/cuda/targets/sbsa-linux"},
       .notes =
           {"deviceQuery passes with it, but its libraries have no machine code for Tegra: they fail, or seem to hang"},
       .help = setup.container ? "base the image on one made for Jetson (l4t-jetpack, l4t-cuda, or a tag ending in "
                                 "-igpu) that matches the board's JetPack"
                               : "remove it and the sbsa package source, and run `sudo apt install nvidia-jetpack`"});
}

void check_cache(const Setup& setup, Findings& findings) {
  if (!setup.probe || !setup.gpu) return;
  std::string folder = environment("CUDA_CACHE_PATH");
  if (folder.empty()) folder = environment("HOME") + "/.nv/ComputeCache";
  std::string existing = folder.starts_with('/') ? folder : "./" + folder;
  while (!existing.empty() && access(existing.c_str(), F_OK) != 0) existing = image::folder_of(existing);
  const bool off = setup.platform()->jit_cache_bytes == 0;
  if (!off && access((existing + "/").c_str(), W_OK) == 0) return;
  findings.push_back({.kind = "jit-cache",
                      .severity = Severity::warning,
                      .message = (off ? "the driver's cache is switched off"
                                      : fmt::format("the driver cannot write its cache, {}", folder)) +
                                 ", so PTX is compiled anew in every run",
                      .help = off ? "unset CUDA_CACHE_DISABLE and CUDA_CACHE_MAXSIZE"
                                  : "set CUDA_CACHE_PATH to a folder that is writable and is kept"});
}

// A library with those of NVIDIA's that it brings in.
class Family {
 public:
  Family(const Setup& setup, const Installed& head) : setup_(setup), head_(head) {
    members_.push_back({.name = head.soname, .path = head.path});
    with_file(head.path, [&](std::string_view bytes) {
      std::ranges::copy_if(setup.loader.dependencies(head.path, image::read_needs(bytes).value_or(image::Needs{})),
                           std::back_inserter(members_),
                           [](const image::Loaded& library) { return inspect::nvidia_library(library.name); });
    });
  }

  const std::vector<image::Loaded>& members() const { return members_; }

  std::optional<Finding> fault() const {
    for (const image::Loaded& member : members_) {
      if (!member.path.empty()) continue;
      return Finding{.kind = "missing-library",
                     .severity = member.companion ? Severity::warning : Severity::error,
                     .message = fmt::format("{} {} {}, which programs cannot find", file_name(member.needed_by),
                                            member.companion ? "opens" : "needs", member.name),
                     .place = {.file = head_.path},
                     .help = "install it, or add its folder to LD_LIBRARY_PATH"};
    }
    std::string mix = mixed_versions();
    if (mix.empty()) mix = unresolved_symbol();
    if (mix.empty()) return std::nullopt;
    return Finding{.kind = "mixed-libraries",
                   .message = mix,
                   .place = {.file = head_.path},
                   .help =
                       "keep one installation on the loader's path: look at LD_LIBRARY_PATH and /etc/ld.so.conf.d, "
                       "then run `sudo ldconfig`"};
  }

 private:
  void with_file(const std::string& path, const std::function<void(std::string_view)>& use) const {
    if (const auto file = MappedFile::open(setup_.root.outer(path))) use(file->bytes());
  }

  std::string mixed_versions() const {
    std::map<const inspect::Library*, std::string> first_of;
    for (const image::Loaded& member : members_) {
      const std::string& first = first_of.emplace(inspect::nvidia_library(member.name), member.path).first->second;
      const std::string one = version_in_name(first) + ".", other = version_in_name(member.path) + ".";
      // Python's packages give only the major version, so one version may be the start of the other.
      if (one != "." && other != "." && !one.starts_with(other) && !other.starts_with(one)) {
        return fmt::format("two versions of {} would be loaded together: {} and {}",
                           inspect::nvidia_library(member.name)->name, first, member.path);
      }
    }
    return "";
  }

  // The usual case is a cuSPARSE that needs `__nvJitLinkAddData_12_4` of an older nvJitLink.
  std::string unresolved_symbol() const {
    std::set<std::string, std::less<>> defined;
    std::map<std::string, std::string> wanted;
    for (const image::Loaded& member : members_) {
      with_file(member.path, [&](std::string_view bytes) {
        image::Elf::parse(bytes)
            .value_or(image::Elf{})
            .for_each_symbol(SHT_DYNSYM, [&](std::string_view name, const Elf64_Sym& symbol) {
              constexpr std::string_view kPrefixes[] = {"__nvJitLink", "nvJitLink", "cublas", "cusparse", "cudnn"};
              if (std::ranges::none_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }))
                return;
              if (symbol.st_shndx != SHN_UNDEF) {
                defined.emplace(name);
              } else if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
                wanted.emplace(name, member.name);
              }
            });
      });
    }
    for (const auto& [symbol, library] : wanted) {
      if (!defined.contains(symbol))
        return fmt::format("{} needs `{}`, which the libraries found for it are too old or too new to have", library,
                           symbol);
    }
    return "";
  }

  const Setup& setup_;
  const Installed& head_;
  std::vector<image::Loaded> members_;
};

// A driver that is too old has a finding of its own.
void check_code(const Setup& setup, const std::vector<std::string>& paths, Findings& findings) {
  const auto platform = setup.platform();
  if (!platform) return;
  std::vector<inspect::Binary> binaries;
  for (const std::string& path : paths) {
    auto binary = inspect::read_binary(setup.root.outer(path));
    if (!binary) {
      findings.push_back({.kind = "missing-library",
                          .message = fmt::format("{} cannot be used: {}", file_name(path), binary.error()),
                          .place = {.file = path},
                          .help = "install it again"});
      continue;
    }
    binary->path = path;
    if (judge(*binary, platform->machine).needed_cuda == 0) binaries.push_back(std::move(*binary));
  }
  std::ranges::move(advise(binaries, *platform), std::back_inserter(findings));
}

}  // namespace

Findings library_faults(const Setup& setup) {
  Findings findings;
  check_driver_age(setup, findings);
  check_container(setup, findings);
  check_cache(setup, findings);
  std::set<std::string> seen;
  std::vector<std::string> paths;
  for (const Installed& library : setup.libraries) {
    const Family family(setup, library);
    if (auto fault = family.fault(); fault && seen.insert(fault->message).second) findings.push_back(std::move(*fault));
    for (const image::Loaded& member : family.members()) {
      if (!member.path.empty() && seen.insert(member.path).second) paths.push_back(member.path);
    }
  }
  check_code(setup, paths, findings);
  return findings;
}

}  // namespace cuwhy::doctor
