#include "inspect/collect.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "image/contents.h"
#include "inspect/wheel.h"
#include "support/files.h"

namespace cuwhy::inspect {
namespace {

namespace fs = std::filesystem;

// The code in the driver's and the profiler's libraries has no bearing on whether a program runs.
bool is_beside_the_point(const std::string& name) {
  constexpr std::string_view kPrefixes[] = {"libcuda.so", "libnvidia-", "libcupti", "libcheckpoint.so"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

class Collector {
 public:
  Collector(const image::Root& root, const std::string& library_path) : root_(root), loader_(root, library_path) {}

  Collection run(const std::vector<std::string>& paths) && {
    for (const std::string& path : paths) {
      std::error_code error;
      if (fs::is_directory(real_path(path), error)) {
        add_folder(path);
      } else {
        add_file(path, false);
      }
    }
    for (const Start& start : starts_) follow(start);
    return std::move(collection_);
  }

 private:
  struct Start {
    std::string path;
    image::Needs needs;
    bool bundled = false;   // in a folder or wheel, whose libraries Python's packages load for each other
    bool installed = true;  // else the loader cannot look beside it
  };

  std::string real_path(const std::string& path) const {
    const auto inner = root_.inner(path);
    const auto resolved = inner ? root_.resolve(*inner) : std::nullopt;
    return resolved ? root_.outer(*resolved) : image::Root().resolve(path).value_or(path);
  }

  void give_up(const std::string& path, const std::string& why, const std::string& remedy = {}) {
    collection_.obstacles.push_back({fmt::format("cannot inspect {}: {}", path, why), remedy});
  }

  void add_folder(const std::string& folder) {
    std::vector<std::string> files, folders;
    std::error_code error, ignored;
    for (fs::directory_iterator entry(real_path(folder), error), end; entry != end; entry.increment(error)) {
      const std::string path = (fs::path(folder) / entry->path().filename()).string();
      if (entry->is_directory(ignored) && !entry->is_symlink(ignored)) folders.push_back(path);
      if (entry->is_symlink(ignored) ? fs::is_regular_file(real_path(path), ignored)
                                     : entry->is_regular_file(ignored)) {
        files.push_back(path);
      }
    }
    if (error) give_up(folder, error.message());
    std::ranges::sort(files, std::greater());  // libx.so.1.2 before the links to it
    std::ranges::sort(folders);
    for (const std::string& file : files) add_file(file, true);
    for (const std::string& inner : folders) add_folder(inner);
  }

  void add_file(const std::string& path, bool bundled) {
    const std::string real = real_path(path);
    const auto file = MappedFile::open(real);
    if (!file) return collection_.obstacles.push_back({file.error()});
    const std::string_view bytes = file->bytes();
    const bool wheel = is_zip(bytes) && (!bundled || path.ends_with(".whl"));
    if (bundled && !wheel && (!may_hold_code(path, bytes) || is_beside_the_point(image::file_name(path)))) return;
    if (bundled) bundled_names_.insert(image::file_name(path));
    if (!seen_.insert(real).second) return;
    if (wheel) return add_wheel(path, *file);
    if (!may_hold_code(path, bytes) && !image::is_binary(bytes)) {
      return give_up(path, "it is not a program, library, archive, object, fat binary, cubin, wheel or .ptx file",
                     "for a script, give the folder of its Python environment");
    }
    if (const auto* needs = add(path, bytes)) starts_.push_back({real, *needs, bundled});
  }

  void add_wheel(const std::string& wheel, const MappedFile& file) {
    const auto done = for_each_member(file, [&](std::string_view name, const Result<std::string_view>& member) {
      const std::string path = fmt::format("{}/{}", wheel, name);
      if (!member) return give_up(path, member.error());
      bundled_names_.insert(image::file_name(path));
      if (const auto* needs = add(path, *member)) starts_.push_back({path, *needs, true, false});
    });
    if (!done) give_up(wheel, done.error());
  }

  const image::Needs* add(const std::string& path, std::string_view bytes) {
    auto binary = read_binary(path, bytes, release_pages);
    if (!binary) {
      give_up(path, binary.error());
      return nullptr;
    }
    const auto& needs = collection_.binaries.emplace_back(std::move(*binary)).needs;
    return needs ? &*needs : nullptr;
  }

  void follow(const Start& start) {
    const auto is_present = [&](const std::string& name) {
      return is_beside_the_point(name) || (start.bundled && bundled_names_.contains(name));
    };
    if (!start.installed) {  // pip brings its other libraries, so this machine's say nothing
      for (const std::string& name : start.needs.libraries) {
        if (!is_present(name)) note_missing({.name = name, .needed_by = start.path});
      }
      return;
    }
    const std::string inner = root_.inner(start.path).value_or("/" + image::file_name(start.path));
    for (image::Loaded& library : loader_.dependencies(inner, start.needs, is_present)) {
      if (library.path.empty()) {
        note_missing(std::move(library));
      } else if (const std::string path = root_.outer(library.path); seen_.insert(path).second) {
        if (const auto file = MappedFile::open(path)) add(path, file->bytes());
      }
    }
  }

  void note_missing(image::Loaded library) {
    if (missing_names_.insert(library.name).second) collection_.missing.push_back(std::move(library));
  }

  const image::Root& root_;
  image::Loader loader_;
  std::set<std::string> seen_, bundled_names_, missing_names_;
  std::vector<Start> starts_;
  Collection collection_;
};

}  // namespace

Collection collect(const std::vector<std::string>& paths, const image::Root& root, const std::string& library_path) {
  return Collector(root, library_path).run(paths);
}

}  // namespace cuwhy::inspect
