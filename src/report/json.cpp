#include <nlohmann/json.hpp>

#include "report/reader.h"

namespace cuwhy::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t longest_source_line = 1000;

template <class T>
void put_if_known(Json& object, const char* key, const T& value) {
  if (value != T{}) object[key] = value;
}

void put_place(Json& object, const Place& place) {
  put_if_known(object, "file", place.file);
  put_if_known(object, "line", place.line);
  put_if_known(object, "column", place.column);
  put_if_known(object, "function", place.function);
  put_if_known(object, "binary", place.binary);
}

Json json_of(const Grid& grid) {
  Json object = {{"blocks", grid.blocks}, {"threads", grid.threads}};
  if (grid.failing != 0) object.update({{"failing", grid.failing}, {"lowest", grid.lowest}, {"highest", grid.highest}});
  return object;
}

Json json_of(const Layout& layout) {
  Json object = {{"bytes", layout.bytes}};
  put_if_known(object, "row_bytes", layout.row_bytes);
  for (const Layout::Span& span : layout.spans)
    object["spans"].push_back({{"state", span.state}, {"begin", span.begin}, {"end", span.end}});
  return object;
}

Json json_of(const Finding& finding) {
  Json object = {{"kind", finding.kind}, {"severity", name_of(finding.severity)}, {"message", finding.message}};
  put_place(object, finding.place);
  put_if_known(object, "kernel", finding.kernel);
  put_if_known(object, "parameter", finding.parameter);
  object["count"] = finding.count;
  put_if_known(object, "notes", finding.notes);
  put_if_known(object, "map", finding.map);
  for (const Related& related : finding.related)
    put_place(object["related"].emplace_back(Json{{"role", related.role}}), related.place);
  if (finding.cause) object["cause"] = {{"kind", finding.cause->kind}, {"message", finding.cause->message}};
  put_if_known(object, "help", finding.help);
  if (finding.source_line.size() <= longest_source_line) put_if_known(object, "source", finding.source_line);
  put_if_known(object, "width", finding.caret_width);
  if (finding.grid) object["grid"] = json_of(*finding.grid);
  if (finding.layout) object["layout"] = json_of(*finding.layout);
  put_if_known(object, "binaries", finding.binaries);
  put_if_known(object, "ranks", finding.ranks);
  put_if_known(object, "processes", finding.processes);
  return object;
}

Json json_of(const Obstacle& obstacle) {
  Json object = {{"message", obstacle.message}};
  put_place(object, obstacle.place);
  put_if_known(object, "help", obstacle.remedy);
  return object;
}

Json json_of(const Runs& runs) {
  Json object = {{"device", runs.device},
                 {"launches", runs.launches},
                 {"unchecked_launches", runs.unchecked_launches},
                 {"checks", runs.checks},
                 {"program_status", runs.program_status}};
  put_if_known(object, "gpu", runs.gpu);
  for (const UncheckedKernel& kernel : runs.unchecked) {
    if (kernel.kernel.empty())
      object["limitations"].push_back(kernel.reason);
    else
      object[kernel.partly ? "partly_checked" : "unchecked"].push_back(
          {{"kernel", kernel.kernel}, {"reason", kernel.reason}});
  }
  put_if_known(object, "ranks", runs.ranks);
  return object;
}

}  // namespace

std::string to_json(const Report& report, const Json& extra) {
  Json root = {{"schema", schema}, {"findings", Json::array()}};
  for (const Finding& finding : report.findings) root["findings"].push_back(json_of(finding));
  for (const Obstacle& obstacle : report.obstacles) root["obstacles"].push_back(json_of(obstacle));
  if (extra.is_object()) root.update(extra);
  if (report.runs) root["summary"] = json_of(*report.runs);
  if (report.suppressed != 0) root["summary"]["suppressed"] = report.suppressed;
  if (!report.unused_suppressions.empty()) root["summary"]["unused_suppressions"] = report.unused_suppressions;
  for (const auto& [file, lines] : report.sources)
    for (const auto& [number, text] : lines)
      root["sources"].push_back({{"file", file}, {"line", number}, {"text", text.substr(0, longest_source_line)}});
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cuwhy::report
