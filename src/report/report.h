// What every command has to say, ready to be rendered as text or JSON.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy::report {

enum class Severity { warning, error };
constexpr const char* name_of(Severity severity) { return severity == Severity::error ? "error" : "warning"; }

// Empty and zero stand for "unknown".
struct Place {
  std::string file;
  uint32_t line = 0, column = 0;
  std::string function;  // with `binary`, stands in for a line where there is none
  std::string binary;
  bool operator==(const Place&) const = default;
};

struct Related {
  std::string role;  // "launch", "allocation", "free", "inner", "source"
  Place place;
};

struct Cause {
  std::string kind, message;
};

// A launch's shape. Coordinates count threads over the whole grid.
struct Grid {
  using Dim3 = std::array<uint32_t, 3>;
  Dim3 blocks = {}, threads = {};
  uint64_t failing = 0;  // how many threads fail, all of them in the box below; 0 if unknown
  Dim3 lowest = {}, highest = {};
};

// Which bytes of an array a fault touched.
struct Layout {
  struct Span {
    std::string state;           // "overrun", "raced", "unset", "freed" or "misaligned"
    int64_t begin = 0, end = 0;  // from the array's start
  };
  uint64_t bytes = 0, row_bytes = 0;  // 0 for an array that has no known rows
  std::vector<Span> spans;
};

struct Finding {
  std::string kind;
  Severity severity = Severity::error;
  std::string message;
  Place place;
  std::string source_line;   // the text of the line at `place`
  uint32_t caret_width = 0;  // how many bytes to underline from the column; 0 for none
  std::string kernel, parameter;
  uint64_t count = 1;
  std::vector<std::string> notes;
  std::vector<std::string> map;  // lines that draw the array
  std::vector<Related> related;
  std::optional<Cause> cause;
  std::string help;
  std::optional<Grid> grid;
  std::optional<Layout> layout;
  std::vector<std::string> binaries;  // the file names of those on the stack of the call or launch
  std::vector<uint32_t> ranks;        // that hit it, in order
  uint64_t processes = 0;             // likewise
};

// Why cuwhy could not do all of its job.
struct Obstacle {
  std::string message, remedy;
  Place place;
};

struct UncheckedKernel {
  std::string kernel, reason;  // without a kernel, a limitation of the whole run
  bool partly = false;
  auto operator<=>(const UncheckedKernel&) const = default;
};

// What one or more runs did.
struct Runs {
  std::string device, gpu;  // "cpu" and the GPU that it imitates, "gpu", or "mixed"
  uint64_t launches = 0, unchecked_launches = 0;
  std::vector<std::string> checks;
  int program_status = 0;
  std::vector<UncheckedKernel> unchecked;
  std::vector<uint32_t> ranks;
};

struct Report {
  std::vector<Finding> findings;
  std::vector<Obstacle> obstacles;
  std::optional<Runs> runs;
  std::map<std::string, std::map<uint32_t, std::string>> sources;  // the lines around the findings' places, by file
  uint64_t suppressed = 0;
  std::vector<std::string> unused_suppressions;  // "file:line"

  size_t count(Severity severity) const;
  // 2 with an obstacle, else 1 with an error, else 0.
  int exit_status() const;
};

struct Style {
  bool color = false;
  uint64_t most_findings = 0;  // 0 for all
};

// Findings and obstacles for a terminal. Control characters in users' text are escaped.
std::string to_text(const Report& report, Style style = {});

// "2 errors, 1 warning", or "no findings".
std::string tally(const Report& report);

// "file:line", or the function and binary where the line is unknown.
std::string to_text(const Place& place);

// `text` with its control characters and invalid UTF-8 escaped.
std::string printable(std::string_view text);

// The JSON report. The members of `extra`, such as "summary", are added to its top level.
std::string to_json(const Report& report, const nlohmann::ordered_json& extra);

}  // namespace cuwhy::report
