#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "inspect/collect.h"
#include "inspect/platform.h"

namespace cuwhy::inspect {

// The verdicts on one platform, or with none a table of all GPUs under the same driver.
struct Inspection {
  Collection collection;
  std::optional<Platform> platform;
  std::optional<target::Driver> driver;

  report::Report report() const;
  std::string to_text() const;
  nlohmann::ordered_json to_json() const;
};

}  // namespace cuwhy::inspect
