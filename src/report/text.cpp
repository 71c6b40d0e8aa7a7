#include <fmt/format.h>

#include "report/report.h"
#include "report/summary.h"
#include "support/text.h"

namespace cuwhy::report {
namespace {

constexpr size_t widest_source_line = 200;

constexpr const char *red = "1;31", *yellow = "1;33", *blue = "1;34", *cyan = "1;36", *bold = "1";

std::string painted(Style style, const char* color, const std::string& text) {
  return style.color ? fmt::format("\x1b[{}m{}\x1b[0m", color, text) : text;
}

const char* color_of(const Finding& finding) { return finding.severity == Severity::error ? red : yellow; }

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

// The length of the character that starts `text`, or 0 if a terminal should not be given it.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7F) || lead == '\t' ? 1 : 0;
  const size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (length == 0 || length > text.size()) return 0;
  for (size_t i = 1; i < length; i++)
    if (!continues_character(text[i])) return 0;
  const bool c1_control = lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
  return c1_control ? 0 : length;
}

// Blanks as wide as `text`. Tabs stay, so that what follows lines up whatever their width.
std::string blanked(std::string_view text) {
  std::string blanks;
  for (const char byte : printable(text))
    if (!continues_character(byte)) blanks += byte == '\t' ? '\t' : ' ';
  return blanks;
}

void append_source(std::string& out, const Finding& finding, const std::string& margin, Style style) {
  std::string_view line = finding.source_line;
  size_t column = std::min<size_t>(std::max(finding.place.column, 1U) - 1, line.size());
  const size_t skipped = column > widest_source_line / 2 && line.size() > widest_source_line ? column - 40 : 0;
  line = line.substr(skipped, widest_source_line);
  column -= skipped;
  out += fmt::format("{} {}\n", painted(style, blue, fmt::format("{} |", finding.place.line)), printable(line));
  if (finding.caret_width == 0) return;
  const size_t width = std::max<size_t>(1, blanked(line.substr(column, finding.caret_width)).size());
  out += fmt::format("{} {} {}{}\n", margin, painted(style, blue, "|"), blanked(line.substr(0, column)),
                     painted(style, color_of(finding), std::string(width, '^')));
}

void append_finding(std::string& out, const Finding& finding, Style style) {
  const std::string margin(std::to_string(finding.place.line).size(), ' ');
  out += fmt::format(
      "{}: {}\n",
      painted(style, color_of(finding), fmt::format("{}[{}]", name_of(finding.severity), printable(finding.kind))),
      painted(style, bold, printable(finding.message)));
  if (std::string place = to_text(finding.place); !place.empty()) {
    if (finding.caret_width != 0) place += fmt::format(":{}", finding.place.column);
    out += fmt::format("{}{} {}\n", margin, painted(style, blue, "-->"), printable(place));
  }
  if (!finding.source_line.empty()) append_source(out, finding, margin, style);
  for (const std::string& note : all_notes(finding))
    out += fmt::format("{} {} {}\n", margin, painted(style, blue, "="), printable(note));
  for (const std::string& line : finding.map)
    out += fmt::format("{} {} {}\n", margin, painted(style, blue, "|"), printable(line));
  if (finding.cause)
    out += fmt::format("{}: {}\n", painted(style, cyan, fmt::format("cause[{}]", printable(finding.cause->kind))),
                       printable(finding.cause->message));
  if (!finding.help.empty()) out += fmt::format("{}: {}\n", painted(style, cyan, "help"), printable(finding.help));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string to_text(const Place& place) {
  if (!place.file.empty()) return place.line != 0 ? fmt::format("{}:{}", place.file, place.line) : place.file;
  if (place.function.empty() || place.binary.empty()) return place.function + place.binary;
  return fmt::format("{} in {}", place.function, place.binary);
}

std::string to_text(const Report& report, Style style) {
  std::string out;
  const size_t all = report.findings.size(),
               shown = style.most_findings == 0 ? all : std::min(all, style.most_findings);
  for (size_t index = 0; index < shown; index++) {
    append_finding(out, report.findings[index], style);
    out += '\n';
  }
  if (shown < all) out += fmt::format("cuwhy: --print-limit hides {}\n", counted(all - shown, "more finding"));
  for (const Obstacle& obstacle : report.obstacles) {
    out += fmt::format("{}: {}\n", painted(style, red, "cuwhy"), printable(obstacle.message));
    if (const std::string place = to_text(obstacle.place); !place.empty())
      out += fmt::format("  --> {}\n", printable(place));
    if (!obstacle.remedy.empty())
      out += fmt::format("{}: {}\n", painted(style, cyan, "help"), printable(obstacle.remedy));
  }
  return out;
}

std::string tally(const Report& report) {
  const size_t errors = report.count(Severity::error), warnings = report.count(Severity::warning);
  if (warnings == 0) return errors == 0 ? "no findings" : counted(errors, "error");
  return (errors == 0 ? "" : counted(errors, "error") + ", ") + counted(warnings, "warning");
}

}  // namespace cuwhy::report
