#include <nlohmann/json.hpp>

#include "report/report.h"

namespace cuwhy::report {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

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
  return object;
}

Json json_of(const Obstacle& obstacle) {
  Json object = {{"message", obstacle.message}};
  put_place(object, obstacle.place);
  put_if_known(object, "help", obstacle.remedy);
  return object;
}

}  // namespace

std::string to_json(const Report& report, const Json& extra) {
  Json root = {{"schema", schema}, {"findings", Json::array()}};
  for (const Finding& finding : report.findings) root["findings"].push_back(json_of(finding));
  for (const Obstacle& obstacle : report.obstacles) root["obstacles"].push_back(json_of(obstacle));
  if (extra.is_object()) root.update(extra);
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cuwhy::report
