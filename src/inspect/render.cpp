#include "inspect/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "inspect/advice.h"
#include "inspect/libraries.h"
#include "support/text.h"
#include "target/jit.h"

namespace cuwhy::inspect {
namespace {

using Json = nlohmann::ordered_json;
using report::printable;

constexpr std::string_view kPhrases[] = {"no device code", "runs natively", "needs JIT", "cannot run"};

bool has_code(const Binary& binary) { return !binary.modules.empty() || !binary.units.empty(); }

// Over all binaries.
struct Overall {
  Verdict verdict = Verdict::no_device_code;
  uint64_t ptx_bytes = 0;
  std::vector<std::string> worst;  // the files that have that verdict
};

Overall judge_all(const Collection& collection, const Platform& platform) {
  Overall overall;
  for (const Binary& binary : collection.binaries) {
    const Judgement judgement = judge(binary, platform.machine);
    if (judgement.verdict == Verdict::jit) overall.ptx_bytes += judgement.ptx_bytes;
    if (judgement.verdict > overall.verdict) overall = {judgement.verdict, overall.ptx_bytes};
    if (judgement.verdict == overall.verdict) overall.worst.push_back(image::file_name(binary.path));
  }
  return overall;
}

std::vector<Platform> all_platforms(const std::optional<target::Driver>& driver) {
  std::vector<Platform> platforms;
  for (const target::Gpu& gpu : target::known_gpus()) {
    if (platforms.empty() || platforms.back().machine.gpu.sm != gpu.sm) platforms.push_back(make_platform(gpu, driver));
  }
  return platforms;
}

std::string some_of(const std::vector<std::string>& names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  const std::string list = printable(fmt::format("{}", fmt::join(names.begin(), names.begin() + shown, ", ")));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, grouped(names.size() - shown));
}

std::string binary_text(const Binary& binary, const Judgement& judgement, const Platform& platform) {
  std::vector<std::string> parts;
  if (judgement.native > 0) parts.push_back(grouped(judgement.native) + " native");
  if (judgement.jit > 0)
    parts.push_back(
        fmt::format("{} to compile ({})", grouped(judgement.jit), jit_cost(judgement.ptx_bytes, platform.machine.gpu)));
  if (judgement.missing > 0) parts.push_back(grouped(judgement.missing) + " not for this GPU");
  return fmt::format("{:8}{}\n        modules: {}\n        carries: {}\n", name_of(judgement.verdict),
                     printable(binary.path), fmt::join(parts, ", "), carried(binary));
}

std::string verdicts_text(const Collection& collection, const Platform& platform) {
  const Overall overall = judge_all(collection, platform);
  std::string text = fmt::format("{}: {}{}", platform.describe(), kPhrases[static_cast<int>(overall.verdict)],
                                 collection.obstacles.empty() ? "" : ", going by the files that could be read");
  if (overall.verdict == Verdict::jit) {
    text += fmt::format(" ({})\n{}", jit_cost(overall.ptx_bytes, platform.machine.gpu),
                        cache_note(overall.ptx_bytes, platform));
  }
  text += "\n\n";
  std::multimap<Verdict, std::string, std::greater<>> worst_first;
  for (const Binary& binary : collection.binaries) {
    const Judgement judgement = judge(binary, platform.machine);
    if (judgement.verdict != Verdict::no_device_code)
      worst_first.emplace(judgement.verdict, binary_text(binary, judgement, platform));
  }
  for (const auto& [verdict, lines] : worst_first) text += lines;
  return text;
}

std::string table_text(const Collection& collection, const std::optional<target::Driver>& driver) {
  if (std::ranges::none_of(collection.binaries, has_code)) return "no device code\n\n";
  std::string text;
  for (const Platform& platform : all_platforms(driver)) {
    const Overall overall = judge_all(collection, platform);
    text += fmt::format("sm_{:<5}{:9}{}", platform.machine.gpu.sm, platform.machine.gpu.name,
                        kPhrases[static_cast<int>(overall.verdict)]);
    if (overall.verdict == Verdict::jit) text += ": " + jit_cost(overall.ptx_bytes, platform.machine.gpu);
    if (overall.verdict == Verdict::none) text += ": " + some_of(overall.worst, 2);
    text += '\n';
  }
  text += "`--gpu NAME` gives the reasons, and what to change.\n\n";
  for (const Binary& binary : collection.binaries) {
    if (has_code(binary)) text += fmt::format("{}\n  carries: {}\n", printable(binary.path), carried(binary));
  }
  return text;
}

Json counts_json(const Counts& counts) {
  Json json = {{"cubins", Json::object()}, {"ptx", Json::object()}};
  for (const auto& [arch, count] : counts.cubins) json["cubins"][sm_name(arch)] = count;
  for (const auto& [arch, count] : counts.ptx) json["ptx"][compute_name(arch)] = count;
  for (const auto& [arch, count] : counts.lto) json["lto"][compute_name(arch)] = count;
  return json;
}

Json jit_json(uint64_t ptx_bytes, const Platform& platform) {
  const target::JitEstimate estimate = target::estimate_jit(ptx_bytes, platform.machine.gpu);
  return {{"ptx_bytes", ptx_bytes},
          {"seconds", {std::lround(estimate.least_seconds), std::lround(estimate.most_seconds)}},
          {"fits_cache", estimate.output_bytes <= platform.jit_cache_bytes}};
}

Json binary_json(const Binary& binary, const std::optional<Platform>& platform, const std::vector<Platform>& table) {
  Json json = {{"path", binary.path}};
  const Judgement judgement = platform ? judge(binary, platform->machine) : Judgement{};
  if (platform || !has_code(binary)) json["verdict"] = name_of(judgement.verdict);
  json.update(counts_json(binary.all));
  for (const auto& [key, part] :
       {std::pair("in_data_sections", &binary.in_data), {"in_linked_units", &binary.linked_units}}) {
    if (!part->cubins.empty() || !part->ptx.empty() || !part->lto.empty()) json[key] = counts_json(*part);
  }
  if (binary.toolkit != 0) json["built_with"] = target::cuda_release(binary.toolkit);
  if (!has_code(binary)) return json;
  if (platform) json["modules"] = {{"native", judgement.native}, {"jit", judgement.jit}, {"none", judgement.missing}};
  if (judgement.jit > 0) json["jit"] = jit_json(judgement.ptx_bytes, *platform);
  for (const Platform& row : table)
    json["verdicts"][target::sm_name({row.machine.gpu.sm})] = name_of(judge(binary, row.machine).verdict);
  return json;
}

}  // namespace

report::Report Inspection::report() const {
  report::Report report = {.obstacles = collection.obstacles};
  if (platform) report.findings = advise(collection.binaries, *platform);
  for (const image::Loaded& library : collection.missing) {
    if (!nvidia_library(library.name)) continue;
    report.findings.push_back(
        {.kind = "missing-library",
         .severity = report::Severity::warning,
         .message =
             fmt::format("{} {} {}, which was not found, so the verdict leaves it out",
                         image::file_name(library.needed_by), library.companion ? "opens" : "needs", library.name),
         .help = "give its path too, add its folder to LD_LIBRARY_PATH, or for another machine's files use --sysroot"});
  }
  return report;
}

std::string Inspection::to_text() const {
  if (collection.binaries.empty()) return collection.obstacles.empty() ? "no binaries found\n" : "";
  std::string text = platform ? verdicts_text(collection, *platform) : table_text(collection, driver);
  if (const size_t plain = std::ranges::count(collection.binaries, false, has_code); plain > 0) {
    text += fmt::format("{} without device code\n", counted(plain, "binary", "binaries"));
  }
  std::vector<std::string> missing;
  missing.reserve(collection.missing.size());
  for (const image::Loaded& library : collection.missing) missing.push_back(library.name);
  if (!missing.empty()) text += fmt::format("needed but not inspected: {}\n", some_of(missing, 12));
  return text + '\n';
}

Json Inspection::to_json() const {
  const std::vector<Platform> table = platform ? std::vector<Platform>{} : all_platforms(driver);
  Json summary = Json::object(), binaries = Json::array();
  if (platform) {
    const Overall overall = judge_all(collection, *platform);
    summary = {{"gpu", platform->machine.gpu.name},
               {"capability", target::sm_name({platform->machine.gpu.sm})},
               {"verdict", name_of(overall.verdict)}};
    if (overall.ptx_bytes > 0) summary["jit"] = jit_json(overall.ptx_bytes, *platform);
  }
  for (const Platform& row : table)
    summary["verdicts"][target::sm_name({row.machine.gpu.sm})] = name_of(judge_all(collection, row).verdict);
  for (const image::Loaded& library : collection.missing) summary["not_found"].push_back(library.name);
  for (const Binary& binary : collection.binaries) binaries.push_back(binary_json(binary, platform, table));
  return {{"summary", summary}, {"binaries", binaries}};
}

}  // namespace cuwhy::inspect
