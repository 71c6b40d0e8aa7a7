// What can be told of a program from its file, before it starts.
#pragma once

#include <optional>
#include <string>

#include "report/report.h"
#include "support/result.h"

namespace cuwhy::run {

template <class T>
using Outcome = tl::expected<T, report::Obstacle>;

inline auto obstacle(std::string message, std::string remedy) {
  return tl::unexpected(report::Obstacle{std::move(message), std::move(remedy)});
}

// The file that a shell would run for this word.
Outcome<std::string> find_program(const std::string& name);

// Fails for a CUDA program into which the loader would not put our libraries.
Outcome<void> check_can_enter(const std::string& path);

// The oldest compute capability from `at_least` on that runs the program's own device code.
uint32_t capability_needed(const std::string& path, uint32_t at_least);

}  // namespace cuwhy::run
