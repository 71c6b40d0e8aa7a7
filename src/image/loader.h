// A replay of the dynamic loader's search, as ld.so(8) describes it, that runs nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image/root.h"

namespace cuwhy::image {

// What an ELF file asks of the loader.
struct Needs {
  uint16_t machine = 0;  // EM_X86_64, EM_AARCH64
  bool program = false;
  std::string soname;
  std::vector<std::string> libraries;
  std::string rpath, runpath;
};

// Nothing unless `bytes` are a 64-bit program or shared library.
std::optional<Needs> read_needs(std::string_view bytes);

// The parts of itself that this library opens at run time, such as cuDNN's.
std::vector<std::string> companions(const std::string& soname);

struct Loaded {
  std::string name;       // as it was asked for: "libcudnn.so.9"
  std::string path;       // without links; empty if it was not found
  std::string needed_by;  // a path
  bool companion = false;
};

class Loader {
 public:
  // `library_path` is that machine's LD_LIBRARY_PATH.
  Loader(Root root, std::string library_path);

  // The file that a program without search paths of its own would get for `name`.
  std::optional<std::string> find(const std::string& name, uint16_t machine) const;

  // All that loading this file brings in, in the loader's order. It does not look for what `is_present` vouches for.
  std::vector<Loaded> dependencies(const std::string& path, const Needs& needs,
                                   const std::function<bool(const std::string& name)>& is_present = nullptr) const;

 private:
  struct Found {
    std::string origin, path;
    Needs needs;
  };
  using Folders = std::vector<std::string>;
  std::optional<Found> search(const std::string& name, uint16_t machine, const Folders& rpath, const Folders& runpath,
                              const Folders& last) const;

  Root root_;
  std::string library_path_;
  std::multimap<std::string, std::string> cache_;
  Folders configured_;
};

}  // namespace cuwhy::image
