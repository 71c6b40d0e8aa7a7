#pragma once

#include <string>
#include <vector>

#include "image/loader.h"
#include "inspect/binary.h"
#include "report/report.h"

namespace cuwhy::inspect {

struct Collection {
  std::vector<Binary> binaries;        // each file once
  std::vector<image::Loaded> missing;  // libraries that are needed, and were not found
  std::vector<report::Obstacle> obstacles;
};

// Reads these files, the binaries in these folders and wheels, and the libraries that they would load from `root`.
Collection collect(const std::vector<std::string>& paths, const image::Root& root, const std::string& library_path);

}  // namespace cuwhy::inspect
