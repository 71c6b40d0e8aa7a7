#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "report/formats.h"
#include "report/summary.h"

namespace cuwhy::report {
namespace {

using Json = nlohmann::ordered_json;

// In a message, braces mark placeholders and "[text](target)" is a link.
Json message_of(std::string_view text) {
  std::string plain;
  for (const char byte : text) {
    if (byte == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(byte == '{' || byte == '}' ? 2 : 1, byte);
  }
  return {{"text", plain}};
}

Json artifact_of(const std::string& path) {
  std::string uri;
  for (const unsigned char byte : path) {
    const bool is_plain = std::isalnum(byte) || std::string_view("/-._~").find(byte) != std::string_view::npos;
    uri += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  if (path.starts_with('/')) return {{"uri", "file://" + uri}};
  return {{"uri", uri}, {"uriBaseId", "%SRCROOT%"}};
}

Json location_of(const Place& place) {
  Json location = Json::object();
  if (const std::string& path = place.file.empty() ? place.binary : place.file; !path.empty()) {
    Json& physical = location["physicalLocation"] = {{"artifactLocation", artifact_of(path)}};
    if (place.line != 0) physical["region"]["startLine"] = place.line;
    if (place.line != 0 && place.column != 0) physical["region"]["startColumn"] = place.column;
  }
  if (!place.function.empty()) location["logicalLocations"].push_back({{"name", place.function}, {"kind", "function"}});
  return location;
}

Json result_of(const Finding& finding, size_t rule) {
  std::string text = finding.message;
  for (const std::string& note : all_notes(finding)) text += "\n" + note;
  if (finding.cause) text += fmt::format("\ncause ({}): {}", finding.cause->kind, finding.cause->message);
  if (!finding.help.empty()) text += "\nhelp: " + finding.help;
  Json result = {{"ruleId", finding.kind},
                 {"ruleIndex", rule},
                 {"level", name_of(finding.severity)},
                 {"message", message_of(text)},
                 {"occurrenceCount", std::clamp<uint64_t>(finding.count, 1, INT32_MAX)}};
  Place place = finding.place;
  if (!finding.kernel.empty()) place.function = finding.kernel;
  if (Json location = location_of(place); !location.empty()) result["locations"].push_back(std::move(location));
  for (size_t id = 1; const Related& related : finding.related)
    result["relatedLocations"]
        .emplace_back(location_of(related.place))
        .update({{"id", id++}, {"message", message_of(related.role)}});
  if (!finding.ranks.empty()) result["properties"]["ranks"] = finding.ranks;
  return result;
}

Json rule_of(const std::string& kind, const std::string& explanation) {
  if (explanation.empty()) return {{"id", kind}};
  std::string summary = explanation.substr(0, explanation.find("\n\n"));
  std::ranges::replace(summary, '\n', ' ');
  return {{"id", kind}, {"shortDescription", message_of(summary)}, {"help", message_of(explanation)}};
}

Json invocation_of(const Report& report) {
  Json notices = Json::array();
  for (const Obstacle& obstacle : report.obstacles)
    notices.push_back({{"level", "error"}, {"message", message_of(obstacle.message)}});
  for (const std::string& reservation : reservations(report))
    notices.push_back({{"level", "warning"}, {"message", message_of(reservation)}});
  return {{"executionSuccessful", report.obstacles.empty()}, {"toolExecutionNotifications", notices}};
}

}  // namespace

std::string to_sarif(const Report& report, const std::string& version,
                     const std::function<std::string(const std::string& kind)>& explain) {
  Json rules = Json::array(), results = Json::array();
  std::map<std::string, size_t> rule_of_kind;
  for (const Finding& finding : report.findings) {
    const auto [rule, is_new] = rule_of_kind.try_emplace(finding.kind, rules.size());
    if (is_new) rules.push_back(rule_of(finding.kind, explain(finding.kind)));
    results.push_back(result_of(finding, rule->second));
  }
  const Json run = {{"tool", {{"driver", {{"name", "cuwhy"}, {"version", version}, {"rules", rules}}}}},
                    {"invocations", Json::array({invocation_of(report)})},
                    {"columnKind", "unicodeCodePoints"},
                    {"results", results}};
  const Json log = {
      {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Json::array({run})}};
  return log.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cuwhy::report
