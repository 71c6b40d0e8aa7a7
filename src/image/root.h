#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cuwhy::image {

// A machine's files: our own, or a copy of another's in a folder. Paths are those that the machine itself would use.
class Root {
 public:
  Root() = default;
  explicit Root(const std::string& folder);

  bool is_this_machine() const { return prefix_.empty(); }

  // The path without links, if it exists. A link to an absolute path stays inside the root.
  std::optional<std::string> resolve(const std::string& path) const;

  // Where we find what `resolve` gave, and the reverse, which is nothing for a file outside the root.
  std::string outer(const std::string& resolved) const { return prefix_ + resolved; }
  std::optional<std::string> inner(const std::string& outer_path) const;

  bool has(const std::string& path) const { return resolve(path).has_value(); }

  // Empty unless it is a regular file that can be read.
  std::string read(const std::string& path) const;

  // The paths of a folder's entries, sorted.
  std::vector<std::string> list(const std::string& folder) const;

 private:
  std::string prefix_;
};

inline std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }
inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace cuwhy::image
