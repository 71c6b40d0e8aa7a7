#include "image/loader.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <set>

#include "image/bytes.h"
#include "image/elf.h"
#include "support/files.h"
#include "support/text.h"

namespace cuwhy::image {
namespace {

constexpr size_t kMostLibraries = 1000, kMostFolders = 200;

// The name is `library` and its major version; each part has the same version.
constexpr std::pair<std::string_view, std::string_view> kCompanions[] = {
    {"libcudnn.so.8", "ops_infer ops_train cnn_infer cnn_train adv_infer adv_train"},
    {"libcudnn.so.9", "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled"},
};

std::string_view triplet(uint16_t machine) { return machine == EM_AARCH64 ? "aarch64-linux-gnu" : "x86_64-linux-gnu"; }

std::string_view bytes_at_address(std::string_view file, const std::vector<Elf64_Phdr>& segments, uint64_t address) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
    const auto bytes = slice(file, segment.p_offset, segment.p_filesz);
    if (bytes) return bytes->substr(address - segment.p_vaddr);
  }
  return {};
}

// The folders of a search path, with the loader's variables filled in.
std::vector<std::string> folders_in(std::string_view list, const std::string& origin, uint16_t machine) {
  std::vector<std::string> folders;
  if (list.empty()) return folders;
  const std::string lib = fmt::format("lib/{}", triplet(machine));
  for (const std::string_view entry : split(list, ':')) {
    if (folders.size() == kMostFolders) break;
    std::string& folder = folders.emplace_back(entry.empty() ? "." : entry.substr(0, PATH_MAX));
    for (const auto& [variable, value] : {std::pair<std::string_view, std::string_view>("$ORIGIN", origin),
                                          {"${ORIGIN}", origin},
                                          {"$LIB", lib},
                                          {"${LIB}", lib}}) {
      if (const size_t at = folder.find(variable); at != std::string::npos) folder.replace(at, variable.size(), value);
    }
  }
  return folders;
}

// The format is glibc's `cache_file_new`, which may follow a table in the old one.
std::multimap<std::string, std::string> parse_cache(std::string_view cache) {
  struct Row {
    uint32_t flags, name, path, unused;
    uint64_t capabilities;
  };
  constexpr uint64_t kCountAt = 20, kRowsAt = 48;
  std::multimap<std::string, std::string> paths;
  cache.remove_prefix(std::min(cache.find("glibc-ld.so.cache1.1"), cache.size()));
  for (uint64_t index = 0; index < read<uint32_t>(cache, kCountAt).value_or(0); ++index) {
    const auto row = read<Row>(cache, kRowsAt + index * sizeof(Row));
    if (!row) break;
    const auto text = [&](uint32_t at) { return string_at(cache.substr(0, uint64_t{at} + PATH_MAX), at); };
    paths.emplace(text(row->name), text(row->path));
  }
  return paths;
}

std::vector<std::string> configured_folders(const Root& root) {
  std::vector<std::string> files = root.list("/etc/ld.so.conf.d"), folders;
  std::erase_if(files, [](const std::string& file) { return !file.ends_with(".conf"); });
  files.emplace_back("/etc/ld.so.conf");
  for (const std::string& file : files) {
    const std::string text = root.read(file);
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with('/')) folders.emplace_back(line.substr(0, line.find_first_of(" \t\r#")));
    }
  }
  return folders;
}

}  // namespace

std::optional<Needs> read_needs(std::string_view bytes) {
  const auto header = read<Elf64_Ehdr>(bytes);
  if (!Elf::starts(bytes) || !header || header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine == EM_CUDA ||
      (header->e_type != ET_EXEC && header->e_type != ET_DYN)) {
    return std::nullopt;
  }
  std::vector<Elf64_Phdr> segments;
  for (uint64_t index = 0; index < header->e_phnum; ++index) {
    if (const auto one = read<Elf64_Phdr>(bytes, header->e_phoff + index * sizeof(Elf64_Phdr)))
      segments.push_back(*one);
  }
  Needs needs = {.machine = header->e_machine,
                 .program = std::ranges::count(segments, PT_INTERP, &Elf64_Phdr::p_type) > 0};
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Elf64_Phdr::p_type);
  if (dynamic == segments.end()) return needs;

  const std::string_view table = slice(bytes, dynamic->p_offset, dynamic->p_filesz).value_or("");
  std::vector<Elf64_Dyn> tags;
  while (const auto tag = read<Elf64_Dyn>(table, tags.size() * sizeof(Elf64_Dyn))) {
    if (tag->d_tag == DT_NULL || tags.size() == kMostLibraries) break;
    tags.push_back(*tag);
  }
  const auto strings_tag = std::ranges::find(tags, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (strings_tag == tags.end()) return needs;
  const std::string_view strings = bytes_at_address(bytes, segments, strings_tag->d_un.d_ptr);
  for (const Elf64_Dyn& tag : tags) {
    const auto text = [&] { return string_at(strings, tag.d_un.d_val).substr(0, 16 * PATH_MAX); };
    if (tag.d_tag == DT_NEEDED) needs.libraries.emplace_back(text());
    if (tag.d_tag == DT_SONAME) needs.soname = text();
    if (tag.d_tag == DT_RPATH) needs.rpath = text();
    if (tag.d_tag == DT_RUNPATH) needs.runpath = text();
  }
  return needs;
}

std::vector<std::string> companions(const std::string& soname) {
  std::vector<std::string> names;
  for (const auto& [library, parts] : kCompanions) {
    if (library != soname) continue;
    const size_t dot = library.find('.');
    for (const std::string_view part : split(parts, ' ')) {
      names.push_back(fmt::format("{}_{}{}", library.substr(0, dot), part, library.substr(dot)));
    }
  }
  return names;
}

Loader::Loader(Root root, std::string library_path)
    : root_(std::move(root)),
      library_path_(std::move(library_path)),
      cache_(parse_cache(root_.read("/etc/ld.so.cache"))) {
  // A copy of a board's files often lacks the cache, which ldconfig would make from these.
  if (cache_.empty()) configured_ = configured_folders(root_);
}

std::optional<Loader::Found> Loader::search(const std::string& name, uint16_t machine, const Folders& rpath,
                                            const Folders& runpath, const Folders& last) const {
  std::vector<std::string> candidates;
  const auto add = [&](const Folders& folders) {
    for (const std::string& folder : folders) candidates.push_back(fmt::format("{}/{}", folder, name));
  };
  add(rpath);
  add(folders_in(library_path_, ".", machine));
  add(runpath);
  for (auto [row, end] = cache_.equal_range(name); row != end; ++row) candidates.push_back(row->second);
  add(configured_);
  add(folders_in("/$LIB:/usr/$LIB:/lib64:/usr/lib64:/lib:/usr/lib", "", machine));
  add(last);
  if (name.find('/') != std::string::npos) candidates = {name};

  for (const std::string& candidate : candidates) {
    const auto path = root_.resolve(candidate);
    if (!path) continue;
    const auto file = MappedFile::open(root_.outer(*path));
    const auto needs = file ? read_needs(file->bytes()) : std::nullopt;
    if (needs && needs->machine == machine) return Found{folder_of(candidate), *path, *needs};
  }
  return std::nullopt;
}

std::optional<std::string> Loader::find(const std::string& name, uint16_t machine) const {
  const auto found = search(name, machine, {}, {}, {});
  return found ? std::optional(found->path) : std::nullopt;
}

std::vector<Loaded> Loader::dependencies(const std::string& path, const Needs& needs,
                                         const std::function<bool(const std::string&)>& is_present) const {
  // How a library is found depends on the program that loads it, which we lack. Its own folder is the best guess.
  const Folders last = needs.program ? Folders{} : Folders{folder_of(path)};
  std::deque<std::pair<Found, Folders>> queue = {{{folder_of(path), path, needs}, {}}};  // with the inherited DT_RPATH
  std::set<std::string> seen = {needs.soname};
  std::vector<Loaded> loaded;
  for (; !queue.empty(); queue.pop_front()) {
    auto& [object, rpath] = queue.front();
    const Folders runpath = folders_in(object.needs.runpath, object.origin, needs.machine);
    const Folders own = folders_in(runpath.empty() ? object.needs.rpath : "", object.origin, needs.machine);
    rpath.insert(rpath.begin(), own.begin(), own.end());
    const auto load = [&, &object = object, &rpath = rpath](const std::string& name, bool companion) {
      if (!seen.insert(name).second || (is_present && is_present(name))) return;
      auto found = search(name, needs.machine, runpath.empty() ? rpath : Folders{}, runpath, last);
      loaded.push_back({name, found ? found->path : "", object.path, companion});
      if (found) queue.emplace_back(std::move(*found), rpath);
    };
    for (const std::string& name : object.needs.libraries) load(name, false);
    for (const std::string& name : companions(object.needs.soname)) load(name, true);
  }
  return loaded;
}

}  // namespace cuwhy::image
