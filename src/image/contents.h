#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "image/module.h"

namespace cuwhy::image {

struct Contents {
  std::vector<Module> modules;  // they point into the file's bytes
  std::string damage;           // the first fault in the file, if it has one; `modules` is what could be read
};

// Whether a file that starts with these bytes is an ELF file, an archive or a fat binary.
bool is_binary(std::string_view head);

// All device code in a program, library, object, archive, fat binary, cubin or PTX file. Nothing is unpacked.
// `done_with` is told of bytes that have been searched, so that the caller can give their pages back.
Contents find_modules(std::string_view file, void (*done_with)(std::string_view) = [](std::string_view) {});

}  // namespace cuwhy::image
