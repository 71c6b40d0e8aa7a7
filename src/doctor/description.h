// A machine as a list of facts, whose keys are "section/name".
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "doctor/setup.h"
#include "support/result.h"

namespace cuwhy::doctor {

using Description = std::vector<Fact>;

Description describe(const Setup& setup);

std::string to_text(const Description& description);
nlohmann::ordered_json to_json(const Description& description);

// From the file that `doctor --json` wrote.
Result<Description> load_description(const std::string& path);

struct Difference {
  std::string key, here, there;  // empty where a machine lacks the fact
};

std::vector<Difference> compare(const Description& here, const Description& there);

}  // namespace cuwhy::doctor
