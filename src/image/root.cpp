#include "image/root.h"

#include <algorithm>
#include <filesystem>

#include "support/files.h"

namespace cuwhy::image {

namespace fs = std::filesystem;

Root::Root(const std::string& folder) : prefix_(Root().resolve(folder).value_or(folder)) {
  if (prefix_ == "/") prefix_.clear();
}

std::optional<std::string> Root::resolve(const std::string& path) const {
  std::error_code error;
  std::string done, rest = path.starts_with('/') || !is_this_machine() ? path : fs::absolute(path, error).string();
  for (int links_left = 40; !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == "..") done = folder_of(done);
    if (name.empty() || name == "." || name == "..") continue;
    const std::string next = std::string(done).append("/").append(name);
    const fs::file_status status = fs::symlink_status(outer(next), error);
    if (!fs::exists(status)) return std::nullopt;
    if (!fs::is_symlink(status)) {
      done = next;
      continue;
    }
    if (links_left-- == 0) return std::nullopt;
    rest.insert(0, fs::read_symlink(outer(next), error).string() + "/");
    if (rest.starts_with('/')) done.clear();
  }
  return done.empty() ? "/" : done;
}

std::optional<std::string> Root::inner(const std::string& outer_path) const {
  std::error_code error;
  std::string path = fs::absolute(outer_path, error).string();
  if (is_this_machine()) return path;
  // The file itself may be a link that only makes sense inside the root.
  const std::string folder = Root().resolve(folder_of(path) + "/").value_or(folder_of(path)) + "/";
  if (!folder.starts_with(prefix_ + "/")) return std::nullopt;
  return folder.substr(prefix_.size()) + file_name(path);
}

std::string Root::read(const std::string& path) const {
  const auto resolved = resolve(path);
  std::error_code error;
  return resolved && fs::is_regular_file(outer(*resolved), error) ? read_file(outer(*resolved)).value_or("") : "";
}

std::vector<std::string> Root::list(const std::string& folder) const {
  std::vector<std::string> paths;
  const auto resolved = resolve(folder);
  if (!resolved) return paths;
  std::error_code error;
  for (fs::directory_iterator entry(outer(*resolved), error), end; entry != end; entry.increment(error)) {
    paths.push_back(folder + "/" + entry->path().filename().string());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace cuwhy::image
