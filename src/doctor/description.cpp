#include "doctor/description.h"

#include <elf.h>
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "report/report.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::doctor {
namespace {

constexpr const char* kVariables[] = {"LD_LIBRARY_PATH",        "LD_PRELOAD",
                                      "CUDA_VISIBLE_DEVICES",   "CUDA_DEVICE_ORDER",
                                      "CUDA_MODULE_LOADING",    "CUDA_FORCE_PTX_JIT",
                                      "CUDA_DISABLE_PTX_JIT",   "CUDA_CACHE_DISABLE",
                                      "CUDA_CACHE_MAXSIZE",     "CUDA_CACHE_PATH",
                                      "CUDA_LAUNCH_BLOCKING",   "CUDA_HOME",
                                      "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
                                      "NVIDIA_TF32_OVERRIDE"};

std::string distribution(const image::Root& root) {
  const std::string release = root.read("/etc/os-release");
  for (const std::string_view line : split(release, '\n')) {
    const auto parts = split(line, '"');
    if (parts[0] == "PRETTY_NAME=" && parts.size() > 1) return std::string(parts[1]);
  }
  return "";
}

std::pair<std::string, std::string> section_and_name(const std::string& key) {
  const size_t slash = key.find('/');
  return {key.substr(0, slash), key.substr(slash + 1)};
}

}  // namespace

Description describe(const Setup& setup) {
  const image::Root& root = setup.root;
  const target::JetPack* jetpack = target::jetpack_of_release(root.read("/etc/nv_tegra_release"));
  const auto driver = setup.driver();
  Description facts = {
      {"system/distribution", distribution(root)},
      {"system/kernel", first_line(root.read("/proc/sys/kernel/osrelease"))},
      {"system/processor", setup.machine == EM_AARCH64 ? "AArch64" : "x86-64"},
      {"system/container", setup.container ? "yes" : "no"},
      {"system/board", setup.jetson ? first_line(root.read("/proc/device-tree/model")) : ""},
      {"system/JetPack", jetpack ? std::string(jetpack->name) : ""},
      {"driver/kernel module", setup.kernel_module},
      {"driver/library", setup.driver_library},
      {"driver/CUDA release", driver ? target::cuda_release(driver->cuda) : ""},
  };
  for (size_t index = 0; !setup.driver_works() && index < setup.models.size(); ++index) {
    facts.push_back({fmt::format("GPU {}/name", index), setup.models[index]});
  }
  if (setup.driver_works())
    facts.insert(facts.end(), setup.probe->outcome.facts.begin(), setup.probe->outcome.facts.end());
  for (const Installed& library : setup.libraries) facts.push_back({"libraries/" + library.soname, library.path});
  for (const char* name : kVariables) {
    if (const char* value = std::getenv(name))
      facts.push_back({fmt::format("environment/{}", name), *value ? value : "(empty)"});
  }
  std::erase_if(facts, [](const Fact& fact) { return fact.value.empty(); });
  return facts;
}

std::string to_text(const Description& description) {
  std::string text, current;
  for (const Fact& fact : description) {
    const auto [section, name] = section_and_name(fact.key);
    if (std::exchange(current, section) != section) text += section + '\n';
    text += fmt::format("  {:27} {}\n", name, report::printable(fact.value));
  }
  return text;
}

nlohmann::ordered_json to_json(const Description& description) {
  nlohmann::ordered_json json;
  for (const Fact& fact : description) {
    const auto [section, name] = section_and_name(fact.key);
    json[section][name] = fact.value;
  }
  return json;
}

Result<Description> load_description(const std::string& path) {
  const auto text = read_file(path);
  if (!text) return failure(text.error());
  const auto json = nlohmann::json::parse(*text, nullptr, false);
  const auto not_ours = failure(fmt::format("{} is not a report of `cuwhy doctor --json`", path));
  if (!json.contains("machine") || !json["machine"].is_object()) return not_ours;
  Description facts;
  for (const auto& [section, members] : json["machine"].items()) {
    for (const auto& [name, value] : members.items()) {
      if (!value.is_string()) return not_ours;
      facts.push_back({fmt::format("{}/{}", section, name), value.get<std::string>()});
    }
  }
  return facts;
}

std::vector<Difference> compare(const Description& here, const Description& there) {
  std::map<std::string, std::string> theirs;
  for (const Fact& fact : there) theirs.emplace(fact.key, fact.value);
  std::vector<Difference> differences;
  for (const Fact& fact : here) {
    const auto other = theirs.extract(fact.key);
    if (!other || other.mapped() != fact.value)
      differences.push_back({fact.key, fact.value, other ? other.mapped() : ""});
  }
  for (const auto& [key, value] : theirs) differences.push_back({key, "", value});
  // Where only one machine has a GPU its name says so, and where that GPU is plugged in is of no account.
  std::erase_if(differences, [](const Difference& one) {
    const bool one_sided = one.here.empty() || one.there.empty();
    return one.key.starts_with("GPU ") &&
           ((one_sided && !one.key.ends_with("/name")) || one.key.ends_with("/PCI address"));
  });
  return differences;
}

}  // namespace cuwhy::doctor
