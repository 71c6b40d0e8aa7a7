#include <fmt/format.h>

#include <algorithm>

#include "report/formats.h"
#include "report/pictures.h"
#include "report/summary.h"
#include "support/text.h"

namespace cuwhy::report {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2027; --faint: #5c6672; --rule: #d9dee4;
  --error: #c5221f; --warning: #8f5f00; --link: #1559b7; --mark: #fdecea; --good: #8db4e2; --idle: #e4e8ed;
  --missed: #f0b429; --raced: #8e44ad; }
@media (prefers-color-scheme: dark) { :root { --page: #14171b; --card: #1d2127; --ink: #e4e8ed; --faint: #9aa5b1;
  --rule: #363d46; --error: #ff7b72; --warning: #e3b341; --link: #79b8ff; --mark: #43211f; --good: #35639b;
  --idle: #2c323a; --raced: #c792ea; } }
body { margin: 0 auto; padding: 1rem; max-width: 64rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin-bottom: 0; } h2 { font-size: 1.1rem; margin: 0; }
h3, figcaption b { display: block; margin: 1rem 0 .25rem; color: var(--faint); font-size: .8rem; text-transform: uppercase; }
a { color: var(--link); } code, pre { font: .92em/1.5 ui-monospace, monospace; }
article, nav { margin: 1rem 0; padding: 1rem; background: var(--card); border: 1px solid var(--rule); border-radius: 6px; }
.error { color: var(--error); } .warning { color: var(--warning); } .place, figcaption, header p { color: var(--faint); }
p, ul { margin: .4rem 0; } table { border-collapse: collapse; }
th, td { padding: .15rem 1rem .15rem 0; text-align: left; vertical-align: baseline; } th { white-space: nowrap; }
td.place { overflow-wrap: normal; }
pre { margin: .5rem 0; padding: .4rem 0; overflow-x: auto; background: var(--page); border-radius: 4px; tab-size: 4; }
pre span { display: block; width: max-content; min-width: 100%; } pre .here { background: var(--mark); }
pre span::before { content: attr(data-line); display: inline-block; min-width: 3em; margin-right: 1em; text-align: right;
  color: var(--faint); }
.map { padding: .5rem; line-height: 1.25; } .map i { display: inline-block; background: var(--fill); color: transparent; }
.advice { padding-left: .75rem; border-left: 3px solid var(--link); }
.pictures { display: flex; flex-wrap: wrap; gap: 0 2rem; } figure { flex: 1 1 22rem; margin: 0; max-width: 30rem; }
svg { display: block; width: 100%; margin: .25rem 0; } svg text { fill: var(--faint); font-size: 12px; }
rect { fill: var(--fill); shape-rendering: crispEdges; } path { fill: none; stroke: var(--card); }
.key { margin-right: 1em; white-space: nowrap; }
.key::before { content: ""; display: inline-block; width: .8em; height: .8em; margin-right: .3em; background: var(--fill); }
.good { --fill: var(--good); } .idle { --fill: var(--idle); } .bad { --fill: var(--error); }
.missed { --fill: var(--missed); } .raced { --fill: var(--raced); }
</style>
)";

// All text from a report passes through here.
std::string escaped(std::string_view text) {
  std::string html;
  for (const char byte : printable(text))
    html += std::string_view("<>&\"'").find(byte) == std::string_view::npos ? std::string(1, byte)
                                                                            : fmt::format("&#{};", int{byte});
  return html;
}

// With `names` set as code.
std::string prose(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '`');
  if (parts.size() % 2 == 0) return escaped(text);
  std::string html;
  for (size_t index = 0; index < parts.size(); index++)
    html += index % 2 == 0 ? escaped(parts[index]) : "<code>" + escaped(parts[index]) + "</code>";
  return html;
}

std::string kind_of(const Finding& finding) {
  return fmt::format(R"(<span class="{0}">{0}[{1}]</span>)", name_of(finding.severity), escaped(finding.kind));
}

std::map<uint32_t, std::string> lines_near(const Report& report, const Place& place, uint32_t distance) {
  const auto file = report.sources.find(place.file);
  if (file == report.sources.end() || place.line == 0) return {};
  return {file->second.lower_bound(place.line - std::min(place.line, distance)),
          file->second.upper_bound(place.line + std::min(distance, UINT32_MAX - place.line))};
}

std::string excerpt_of(const Report& report, const Finding& finding) {
  constexpr size_t widest = 1000;
  std::map<uint32_t, std::string> lines = lines_near(report, finding.place, lines_around);
  if (!finding.source_line.empty()) lines[finding.place.line] = finding.source_line.substr(0, widest);
  std::string html;
  for (const auto& [number, text] : lines)
    html += fmt::format(R"(<span data-line="{}"{}>{}</span>)", number,
                        number == finding.place.line ? R"( class="here")" : "", escaped(text));
  return html.empty() ? "" : "<pre>" + html + "</pre>\n";
}

// The related places, in the order in which the program came by them.
std::string history_of(const Report& report, const Finding& finding) {
  std::vector<Related> steps = finding.related;
  std::ranges::stable_sort(steps, {}, [](const Related& step) {
    constexpr std::array order = {"allocation", "free", "launch"};
    return std::ranges::find(order, step.role) - order.begin();
  });
  std::string html;
  for (const Related& step : steps) {
    html += fmt::format(R"(<tr><th>{}<td class="place">{}<td>)", escaped(step.role), escaped(to_text(step.place)));
    for (const auto& [number, text] : lines_near(report, step.place, 0)) html += "<code>" + escaped(text) + "</code>";
  }
  return html.empty() ? "" : "<h3>History</h3><table>" + html + "</table>\n";
}

// The terminal's map, with its marks as colored cells.
std::string map_of(const Finding& finding) {
  const std::map<char, const char*> styles = {{'#', "good"}, {'.', "missed"}, {'!', "bad"}};
  std::string html;
  for (const std::string& line : finding.map) {
    for (size_t at = 0; at < line.size();) {
      const bool is_mark = styles.contains(line[at]);
      const size_t end =
          std::min(is_mark ? line.find_first_not_of(line[at], at) : line.find_first_of("#.!", at), line.size());
      const std::string text = escaped(line.substr(at, end - at));
      html += is_mark ? fmt::format(R"(<i class="{}">{}</i>)", styles.at(line[at]), text) : text;
      at = end;
    }
    html += '\n';
  }
  return html.empty() ? "" : R"(<h3>What the launch covers</h3><pre class="map">)" + html + "</pre>\n";
}

std::string article_of(const Report& report, const Finding& finding, size_t number) {
  std::string html = fmt::format(R"(<article id="f{}"><h2>{} {}</h2><p class="place">{}</p>)", number, kind_of(finding),
                                 prose(finding.message), escaped(to_text(finding.place)));
  html += excerpt_of(report, finding) + "<ul>";
  for (const std::string& note : all_notes(finding)) html += "<li>" + prose(note);
  html += "</ul>\n";
  if (finding.cause)
    html += fmt::format(R"(<p class="advice"><b>Cause, {}:</b> {}</p>)", escaped(finding.cause->kind),
                        prose(finding.cause->message));
  if (!finding.help.empty()) html += fmt::format(R"(<p class="advice"><b>Fix:</b> {}</p>)", prose(finding.help));
  return fmt::format(R"({}{}{}<div class="pictures">{}</div></article>{})", html, history_of(report, finding),
                     map_of(finding), pictures_of(finding), '\n');
}

std::string index_of(const Report& report) {
  std::string html = "<nav><table>";
  for (size_t number = 1; const Finding& finding : report.findings)
    html += fmt::format(R"(<tr><th>{}<td class="place">{}<td><a href="#f{}">{}</a>)", kind_of(finding),
                        escaped(to_text(finding.place)), number++, prose(finding.message));
  return html + "</table></nav>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  std::string html = fmt::format("{0}<title>cuwhy: {1}</title>\n<header><h1>cuwhy: {2}{1}</h1>", head, tally(report),
                                 report.obstacles.empty() ? "" : "incomplete, with ");
  if (report.runs) html += "<p>" + escaped(verdict(report)) + "</p>";
  for (const std::string& reservation : reservations(report)) html += "<p>" + prose(reservation) + "</p>";
  html += "</header>\n";
  for (const Obstacle& obstacle : report.obstacles)
    html += fmt::format(R"(<article><h2 class="error">{}</h2><p class="place">{}</p><p>{}</p></article>)",
                        prose(obstacle.message), escaped(to_text(obstacle.place)), prose(obstacle.remedy));
  if (report.findings.size() > 1) html += index_of(report);
  for (size_t number = 1; const Finding& finding : report.findings) html += article_of(report, finding, number++);
  return html + "</html>\n";
}

}  // namespace cuwhy::report
