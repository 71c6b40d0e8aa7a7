#include "run/program.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "image/contents.h"
#include "image/elf.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::run {
namespace {

bool is_file(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool changes_identity(const std::string& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid());
}

}  // namespace

Outcome<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (!is_file(name))
      return obstacle(fmt::format("cannot run {}: there is no such file", name),
                      "check the path, and that the program has been built");
    if (access(name.c_str(), X_OK) != 0)
      return obstacle(fmt::format("cannot run {}: it is not executable", name),
                      "give the program that the compiler made, or run `chmod +x` on it");
    return name;
  }
  const char* folders = getenv("PATH");
  for (const std::string_view folder : split(folders ? folders : "/usr/bin:/bin", ':'))
    if (std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
        is_file(path) && access(path.c_str(), X_OK) == 0)
      return path;
  return obstacle(
      fmt::format("cannot run {}: no such program is on the PATH", name),
      is_file(name) ? fmt::format("write ./{} for the one in this folder", name) : "check its name, or give its path");
}

Outcome<void> check_can_enter(const std::string& path) {
  const Result<MappedFile> file = MappedFile::open(path);
  const std::string_view bytes = file ? file->bytes() : "";
  if (!bytes.starts_with(ELFMAG) || bytes.size() <= EI_CLASS) return {};
  const Result<image::Elf> elf = image::Elf::parse(bytes);
  const bool is_32_bit = bytes[EI_CLASS] == ELFCLASS32,
             is_static = elf && !elf->sections().empty() && !elf->find_section(".interp");
  if (!is_32_bit && !is_static && !changes_identity(path)) return {};
  if (bytes.find("libcuda") == std::string_view::npos && bytes.find(".nv_fatbin") == std::string_view::npos) return {};
  if (is_32_bit) return obstacle(path + " is a 32-bit CUDA program, which cuwhy cannot enter", "build it for 64 bits");
  if (is_static)
    return obstacle(path + " is linked statically, so cuwhy cannot enter it",
                    "link it without -static; nvcc's static CUDA runtime is fine");
  return obstacle(path + " is set-user-ID or set-group-ID, so the loader keeps cuwhy out of it",
                  "run a copy without that bit");
}

uint32_t capability_needed(const std::string& path, uint32_t at_least) {
  const Result<MappedFile> file = MappedFile::open(path);
  uint32_t needed = at_least;
  if (!file || !file->bytes().starts_with(ELFMAG)) return needed;
  for (const image::Module& module : image::find_modules(file->bytes()).modules)
    if (!module.entries.empty())
      needed = std::max(needed, std::ranges::min(module.entries, {}, [](const image::Entry& entry) {
                                  return entry.arch.sm;
                                }).arch.sm);
  return needed;
}

}  // namespace cuwhy::run
