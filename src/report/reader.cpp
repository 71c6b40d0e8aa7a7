#include "report/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "support/files.h"

namespace cuwhy::report {
namespace {

using Json = nlohmann::json;

constexpr size_t most_megabytes = 256, deepest = 32;

bool nests_too_deeply(std::string_view text) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth <= deepest; at++) {
    if (text[at] == '\\')
      at++;
    else if (text[at] == '"')
      in_string = !in_string;
    else if (!in_string && (text[at] == '[' || text[at] == '{'))
      depth++;
    else if (!in_string && (text[at] == ']' || text[at] == '}') && depth > 0)
      depth--;
  }
  return depth > deepest;
}

void expect(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

// Each `read` fills in a value from its JSON form, or throws. Members that it does not know are passed over.
template <class T>
void member(const Json& object, const char* key, T& value);

void read(const Json& json, std::string& text) {
  expect(json.is_string(), "must be a string");
  json.get_to(text);
}

template <std::integral T>
void read(const Json& json, T& number) {
  expect(json.is_number_unsigned() && json.get<uint64_t>() <= std::numeric_limits<T>::max(), "must be a whole number");
  json.get_to(number);
}

void read(const Json& json, int64_t& offset) {
  expect(json.is_number_integer(), "must be a whole number");
  json.get_to(offset);
}

void read(const Json& json, Grid::Dim3& point) {
  expect(json.is_array() && json.size() == point.size(), "must be three numbers");
  for (size_t axis = 0; axis < point.size(); axis++) read(json[axis], point[axis]);
}

void read(const Json& json, Place& place) {
  member(json, "file", place.file);
  member(json, "line", place.line);
  member(json, "column", place.column);
  member(json, "function", place.function);
  member(json, "binary", place.binary);
}

void read(const Json& json, Related& related) {
  member(json, "role", related.role);
  read(json, related.place);
}

void read(const Json& json, Cause& cause) {
  member(json, "kind", cause.kind);
  member(json, "message", cause.message);
}

void read(const Json& json, Grid& grid) {
  member(json, "blocks", grid.blocks);
  member(json, "threads", grid.threads);
  member(json, "failing", grid.failing);
  member(json, "lowest", grid.lowest);
  member(json, "highest", grid.highest);
}

void read(const Json& json, Layout::Span& span) {
  member(json, "state", span.state);
  member(json, "begin", span.begin);
  member(json, "end", span.end);
}

void read(const Json& json, Layout& layout) {
  member(json, "bytes", layout.bytes);
  member(json, "row_bytes", layout.row_bytes);
  member(json, "spans", layout.spans);
}

void read(const Json& json, Finding& finding) {
  std::string severity;
  member(json, "kind", finding.kind);
  member(json, "severity", severity);
  expect(!finding.kind.empty(), "must have a `kind`");
  finding.severity = severity == name_of(Severity::warning) ? Severity::warning : Severity::error;
  member(json, "message", finding.message);
  read(json, finding.place);
  member(json, "kernel", finding.kernel);
  member(json, "parameter", finding.parameter);
  member(json, "count", finding.count);
  member(json, "notes", finding.notes);
  member(json, "map", finding.map);
  member(json, "related", finding.related);
  member(json, "cause", finding.cause);
  member(json, "help", finding.help);
  member(json, "source", finding.source_line);
  member(json, "width", finding.caret_width);
  member(json, "grid", finding.grid);
  member(json, "layout", finding.layout);
  member(json, "binaries", finding.binaries);
  member(json, "ranks", finding.ranks);
  member(json, "processes", finding.processes);
}

void read(const Json& json, Obstacle& obstacle) {
  member(json, "message", obstacle.message);
  member(json, "help", obstacle.remedy);
  read(json, obstacle.place);
}

void read(const Json& json, UncheckedKernel& kernel) {
  member(json, "kernel", kernel.kernel);
  member(json, "reason", kernel.reason);
}

void read(const Json& json, Runs& runs) {
  member(json, "device", runs.device);
  member(json, "gpu", runs.gpu);
  member(json, "launches", runs.launches);
  member(json, "unchecked_launches", runs.unchecked_launches);
  member(json, "checks", runs.checks);
  member(json, "program_status", runs.program_status);
  member(json, "ranks", runs.ranks);
  member(json, "partly_checked", runs.unchecked);
  for (UncheckedKernel& kernel : runs.unchecked) kernel.partly = true;
  member(json, "unchecked", runs.unchecked);
  std::vector<std::string> limitations;
  member(json, "limitations", limitations);
  for (const std::string& limitation : limitations) runs.unchecked.push_back({.reason = limitation});
}

struct SourceLine {
  Place place;
  std::string text;
};

void read(const Json& json, SourceLine& line) {
  read(json, line.place);
  member(json, "text", line.text);
}

template <class T>
void read(const Json& json, std::optional<T>& value) {
  read(json, value.emplace());
}

template <class T>
void read(const Json& json, std::vector<T>& values) {
  expect(json.is_array(), "must be a list");
  for (const Json& element : json) read(element, values.emplace_back());
}

template <class T>
void member(const Json& object, const char* key, T& value) {
  expect(object.is_object(), "must be an object");
  try {
    if (const auto found = object.find(key); found != object.end() && !found->is_null()) read(*found, value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", key, error.what()));
  }
}

Report report_of(const Json& root) {
  Report report;
  member(root, "findings", report.findings);
  member(root, "obstacles", report.obstacles);
  if (const auto summary = root.find("summary"); summary != root.end()) {
    if (summary->contains("launches")) member(root, "summary", report.runs);
    member(*summary, "suppressed", report.suppressed);
    member(*summary, "unused_suppressions", report.unused_suppressions);
  }
  std::vector<SourceLine> lines;
  member(root, "sources", lines);
  for (SourceLine& line : lines) report.sources[line.place.file][line.place.line] = std::move(line.text);
  return report;
}

}  // namespace

Result<Report> read_report(const std::string& path) {
  const Result<std::string> text = read_text(path, most_megabytes);
  if (!text) return failure(text.error());
  if (text->empty()) return failure(path + " is empty: its run is still going, or was killed");
  if (nests_too_deeply(*text)) return failure(fmt::format("{} nests deeper than {} levels", path, deepest));
  try {
    const Json root = Json::parse(*text);
    if (!root.contains("schema") || !root.contains("findings")) return failure(path + " is not a report of cuwhy");
    int version = 0;
    member(root, "schema", version);
    if (version > schema)
      return failure(
          fmt::format("{} has schema {}, from a newer cuwhy; this one reads up to {}", path, version, schema));
    return report_of(root);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.parse_error.101] parse error at line 1, ..."
    return failure(fmt::format("{} is not JSON, or is cut short: {}", path, what.substr(what.find(' ') + 1, 200)));
  } catch (const std::invalid_argument& error) {
    return failure(fmt::format("{} is damaged: {}", path, error.what()));
  }
}

}  // namespace cuwhy::report
