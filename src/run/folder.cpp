#include "run/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <map>

#include "facts/channel.h"
#include "facts/environment.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::run {

namespace fs = std::filesystem;

namespace {

fs::path our_library(const char* name) {
  const fs::path path = fs::read_symlink("/proc/self/exe").parent_path() / "lib/cuwhy" / name;
  if (!fs::exists(path))
    throw std::runtime_error(
        fmt::format("{} is missing; cuwhy needs the lib folder that was built beside it", path.string()));
  return path;
}

std::string make_private_folder() {
  // LD_PRELOAD cannot hold a path with a space or a colon.
  const char* chosen = getenv("TMPDIR");
  std::string path =
      fmt::format("{}/cuwhy-XXXXXX", chosen && chosen[0] == '/' && !strpbrk(chosen, " :") ? chosen : "/tmp");
  const std::string parent = fs::path(path).parent_path();
  if (!mkdtemp(path.data()))
    throw std::runtime_error(
        fmt::format("cannot make a folder in {}: {}; set TMPDIR to one that can be written", parent, strerror(errno)));
  return path;
}

}  // namespace

Folder::Folder(const Device& device) : device_(device), path_(make_private_folder()) {
  // The layer looks for the driver beside the path under which it was itself loaded.
  fs::create_symlink(our_library(facts::layer_file), file(facts::layer_file));
  fs::create_symlink(device.is_cpu ? our_library(facts::cpu_driver_file) : fs::path(device.driver),
                     file(facts::driver_link));
  if (device.is_cpu) fs::create_symlink(our_library(facts::cpu_runtime_file), file(facts::cpu_runtime_file));
  fs::create_symlink(facts::layer_file, file("libcuda.so"));
  fs::create_symlink(our_library("python"), file("python"));
  const Result<void> made = write_file(file(facts::facts_file), "").and_then([&] {
    return write_file(file(facts::counters_file), std::string(sizeof(facts::Counters), '\0'));
  });
  if (!made) throw std::runtime_error(made.error());
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> Folder::environment(const std::string& checks) const {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry; entry++)
    if (const char* equals = strchr(*entry, '='))
      variables.try_emplace(std::string(*entry, equals - *entry), equals + 1);
  const auto extended = [](const std::string& first, const std::string& second) {
    return first.empty() || second.empty() ? first + second : first + ":" + second;
  };
  const std::string libraries = extended(file(facts::layer_file), device_.is_cpu ? file(facts::cpu_runtime_file) : "");
  variables[facts::run_folder_variable] = path_;
  variables[facts::checks_variable] = checks;
  variables[facts::preload_variable] = libraries;
  variables["LD_PRELOAD"] = extended(variables["LD_PRELOAD"], libraries);
  // For programs that open "libcuda.so", which is not the layer's own name.
  variables["LD_LIBRARY_PATH"] = extended(path_, variables["LD_LIBRARY_PATH"]);
  variables["PYTHONPATH"] = extended(file("python"), variables["PYTHONPATH"]);
  variables.erase(facts::imitated_gpu_variable);
  if (device_.is_cpu) variables[facts::imitated_gpu_variable] = device_.imitated;

  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

bool Folder::is_in_use() const {
  const int counters = open(file(facts::counters_file).c_str(), O_RDONLY | O_CLOEXEC);
  const bool locked = flock(counters, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(counters);
  return locked;
}

std::vector<facts::Fact> Folder::facts() const {
  const Result<std::string> text = read_file(file(facts::facts_file));
  if (!text) throw std::runtime_error(text.error());
  std::vector<facts::Fact> all;
  std::map<uint64_t, size_t> positions;
  for (const std::string_view line : split(*text, '\n')) {
    std::optional<facts::Fact> fact = line.empty() ? std::nullopt : facts::decode(line);
    if (!fact) continue;
    const auto [position, is_new] = positions.try_emplace(fact->id, all.size());
    (is_new ? all.emplace_back() : all[position->second]) = std::move(*fact);
  }
  return all;
}

Counts Folder::counts() const {
  const Result<MappedFile> mapped = MappedFile::open(file(facts::counters_file));
  if (!mapped) throw std::runtime_error(mapped.error());
  const auto& counters = *reinterpret_cast<const facts::Counters*>(mapped->bytes().data());
  return {counters.cuda_starts, counters.launches, counters.unchecked_launches, counters.lost_facts, counters.stalls};
}

}  // namespace cuwhy::run
