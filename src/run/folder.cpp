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

namespace cuwhy::run {

namespace fs = std::filesystem;

namespace {

// Beside the program in a build tree, and beside its folder once installed.
fs::path our_library(const char* name) {
  const fs::path here = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& prefix : {here, here.parent_path()})
    if (fs::path path = prefix / "lib/cuwhy" / name; fs::exists(path)) return path;
  throw std::runtime_error(fmt::format("lib/cuwhy/{} is missing beside {}; install cuwhy again", name, here.string()));
}

std::string temporary_folder() {
  // LD_PRELOAD cannot hold a path with a space or a colon.
  const char* chosen = getenv("TMPDIR");
  return chosen && chosen[0] == '/' && !strpbrk(chosen, " :") ? chosen : "/tmp";
}

// So that findings fit even if the program fills the disk. Not every file system can do it.
bool reserve_room(const std::string& path) {
  constexpr off_t bytes = 4 << 20;
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const bool is_full = fallocate(file, FALLOC_FL_KEEP_SIZE, 0, bytes) != 0 && (errno == ENOSPC || errno == EDQUOT);
  close(file);
  return !is_full;
}

}  // namespace

Folder::Folder(const Device& device) : device_(device) {
  our_library(facts::layer_file);
  std::string reason;
  for (const std::string& parent : {temporary_folder(), std::string("/dev/shm")}) {
    try {
      fill(parent);
      return;
    } catch (const std::runtime_error& error) {
      remove();
      if (reason.empty()) reason = fmt::format("cannot make a folder in {}: {}", parent, error.what());
    }
  }
  throw std::runtime_error(reason + "; set TMPDIR to one that can be written");
}

void Folder::fill(const std::string& parent) {
  std::string path = parent + "/cuwhy-XXXXXX";
  if (!mkdtemp(path.data())) throw std::runtime_error(strerror(errno));
  path_ = path;
  // The layer looks for the driver beside the path under which it was itself loaded.
  fs::create_symlink(our_library(facts::layer_file), file(facts::layer_file));
  fs::create_symlink(device_.is_cpu ? our_library(facts::cpu_driver_file) : fs::path(device_.driver),
                     file(facts::driver_link));
  if (device_.is_cpu) fs::create_symlink(our_library(facts::cpu_runtime_file), file(facts::cpu_runtime_file));
  fs::create_symlink(facts::layer_file, file("libcuda.so"));
  fs::create_symlink(our_library("python"), file("python"));
  const Result<void> made = write_file(file(facts::facts_file), "").and_then([&] {
    return write_file(file(facts::counters_file), std::string(sizeof(facts::Counters), '\0'));
  });
  if (!made) throw std::runtime_error(made.error());
  if (!reserve_room(file(facts::facts_file))) throw std::runtime_error(strerror(ENOSPC));
}

Folder::~Folder() { remove(); }

void Folder::remove() const {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<std::string> Folder::environment(const std::string& checks, const std::string& filter) const {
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
  variables[facts::filter_variable] = filter;
  variables.erase(facts::test_variable);
  variables[facts::preload_variable] = libraries;
  variables["LD_PRELOAD"] = extended(variables["LD_PRELOAD"], libraries);
  // For programs that open "libcuda.so", which is not the layer's own name.
  variables["LD_LIBRARY_PATH"] = extended(path_, variables["LD_LIBRARY_PATH"]);
  variables["PYTHONPATH"] = extended(file("python"), variables["PYTHONPATH"]);
  // A program built with AddressSanitizer would refuse to be loaded after us, and leave CUDA no room for its addresses.
  variables["ASAN_OPTIONS"] = extended("verify_asan_link_order=0:protect_shadow_gap=0", variables["ASAN_OPTIONS"]);
  // CuPy's reductions would go to code that it ships without PTX.
  if (device_.is_cpu) variables.try_emplace("CUPY_ACCELERATORS");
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

Counts Folder::counts() const {
  const Result<MappedFile> mapped = MappedFile::open(file(facts::counters_file));
  if (!mapped) throw std::runtime_error(mapped.error());
  const auto& counters = *reinterpret_cast<const facts::Counters*>(mapped->bytes().data());
  return {counters.cuda_starts, counters.launches, counters.unchecked_launches, counters.lost_facts, counters.stalls};
}

}  // namespace cuwhy::run
