#pragma once

#include <string>
#include <string_view>

namespace cuwhy::inspect {

// One of NVIDIA's libraries, which users install and cannot rebuild.
struct Library {
  std::string_view prefix;   // of its files: "libcudnn"
  std::string_view name;     // "cuDNN"
  std::string_view package;  // the start of its name among JetPack's packages
};

// By the name of the file; null for anything else.
const Library* nvidia_library(const std::string& path);

}  // namespace cuwhy::inspect
