#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image/loader.h"
#include "image/module.h"

namespace cuwhy::inspect {

// How many images there are of each kind.
struct Counts {
  std::map<target::Arch, uint64_t> cubins, ptx, lto;
};

// A module that has code, without its bytes.
struct Code {
  image::Module module;
  std::string kernel;  // the symbol of one of its kernels, if we looked
};

// All that a verdict needs to know of one file.
struct Binary {
  std::string path;
  std::optional<image::Needs> needs;
  uint32_t toolkit = 0;  // the newest release that built any of it: 12040; 0 if unknown
  Counts all;
  Counts in_data, linked_units;  // the parts of `all` that cuobjdump leaves out
  std::vector<Code> modules;
  std::vector<Code> units;        // of an -rdc link
  bool link_is_deferred = false;  // that link gave no machine code, and is left to the driver
};

// `done_with` is as for image::find_modules. Fails if the file is damaged.
Result<Binary> read_binary(std::string path, std::string_view bytes, void (*done_with)(std::string_view));

Result<Binary> read_binary(const std::string& path);

// For pages of a mapped file: frees them, to be read again if they are needed.
void release_pages(std::string_view bytes);

}  // namespace cuwhy::inspect
