#include "report/suppressions.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "support/files.h"
#include "support/text.h"

namespace cuwhy::report {
namespace {

constexpr size_t most_megabytes = 1;
constexpr std::string_view version = "1", blanks = " \t";

struct Key {
  std::string_view name;
  std::string Suppression::* pattern;
};
constexpr std::array keys = {Key{"kind", &Suppression::kind}, Key{"kernel", &Suppression::kernel},
                             Key{"file", &Suppression::file}, Key{"line", &Suppression::line},
                             Key{"library", &Suppression::library}};

// Takes the text up to one of `ends`, and the blanks after it.
std::string_view take(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.find_first_not_of(blanks, taken.size()), text.size()));
  return taken;
}

void skip(std::string_view& text, size_t bytes) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks, bytes), text.size()));
}

Result<std::string_view> take_value(std::string_view& text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    const size_t end = text.find(text[0], 1);
    if (end == std::string_view::npos) return failure("a quote is not closed");
    const std::string_view value = text.substr(1, end - 1);
    skip(text, end + 1);
    return value;
  }
  const std::string_view value = take(text, blanks);
  for (const char* typography : {"\u201C", "\u201D", "\u2018", "\u2019", "\u00A0"})
    if (value.find(typography) != std::string_view::npos)
      return failure(fmt::format("`{}` holds a curly quote or a no-break space; use plain ones", value));
  return value;
}

// Nothing for a line without patterns.
Result<std::optional<Suppression>> parse_line(std::string_view text) {
  std::optional<Suppression> parsed;
  for (skip(text, 0); !text.empty() && !text.starts_with('#');) {
    std::string name(take(text, " \t=").substr(0, 40));
    std::ranges::transform(name, name.begin(), [](unsigned char byte) { return std::tolower(byte); });
    const auto* const key = std::ranges::find(keys, name, &Key::name);
    if ((key == keys.end() && name != "version") || !text.starts_with('='))
      return failure(fmt::format("expected kind=, kernel=, file=, line= or library=, but found `{}`", name));
    skip(text, 1);
    const Result<std::string_view> value = take_value(text);
    if (!value) return failure(value.error());
    if (value->empty()) return failure(name + "= has no value");
    if (key == keys.end()) {
      if (*value == version) continue;
      return failure(fmt::format("this cuwhy reads version {} of the format, not {}", version, *value));
    }
    std::string& pattern = (parsed ? *parsed : parsed.emplace()).*key->pattern;
    if (!pattern.empty()) return failure(name + "= is given twice; give each suppression a line of its own");
    pattern = *value;
  }
  if (parsed) std::ranges::replace(parsed->file, '\\', '/');
  return parsed;
}

bool fits(const std::string& pattern, const std::string& text) {
  return pattern.empty() || pattern == text || (!text.empty() && fnmatch(pattern.c_str(), text.c_str(), 0) == 0);
}

// The whole path, or its end from any folder on.
bool fits_path(const std::string& pattern, const std::string& path) {
  return fits(pattern, path) || fits("*/" + pattern, path) || (pattern.starts_with("./") && fits(pattern, "./" + path));
}

bool matches(const Suppression& suppression, const Finding& finding) {
  const auto is_at = [&](const Place& place) {
    return fits_path(suppression.file, place.file) && fits(suppression.line, std::to_string(place.line));
  };
  const auto is_library = [&](const std::string& name) {
    return fits_path(suppression.library, name) || fits_path(suppression.library + ".[0-9]*", name);
  };
  const auto is_inner = [&](const Related& related) { return related.role == "inner" && is_at(related.place); };
  const auto is_inner_library = [&](const Related& related) {
    return related.role == "inner" && related.place.line == 0 && is_library(related.place.file);
  };
  return fits(suppression.kind, finding.kind) &&
         (fits(suppression.kernel, finding.kernel) ||
          fits(suppression.kernel, finding.kernel.substr(0, finding.kernel.find('<')))) &&
         (is_at(finding.place) || std::ranges::any_of(finding.related, is_inner)) &&
         (is_library(finding.place.binary) || std::ranges::any_of(finding.binaries, is_library) ||
          std::ranges::any_of(finding.related, is_inner_library));
}

// What a pattern cannot hold as it is becomes a wildcard.
std::string pair_for(std::string_view key, std::string value) {
  if (value.empty()) return "";
  const bool is_printable = printable(value) == value;
  std::ranges::replace_if(
      value,
      [&](char byte) {
        return std::string_view("\"\\[*").find(byte) != std::string_view::npos ||
               (!is_printable && !std::isprint(static_cast<unsigned char>(byte)));
      },
      '?');
  const bool is_word =
      std::ranges::all_of(value, [](unsigned char byte) { return std::isgraph(byte) && byte != '\''; });
  return fmt::format(fmt::runtime(is_word ? "{}={} " : "{}=\"{}\" "), key, value);
}

}  // namespace

Result<std::vector<Suppression>> read_suppressions(const std::string& path) {
  Result<std::string> text = read_text(path, most_megabytes);
  if (!text) return failure(text.error());
  if (text->find('\n') == std::string::npos) std::ranges::replace(*text, '\r', '\n');
  std::erase(*text, '\r');
  std::vector<Suppression> all;
  size_t number = 0;
  for (const std::string_view line : split(*text, '\n')) {
    const std::string origin = fmt::format("{}:{}", path, ++number);
    const Result<std::optional<Suppression>> parsed = parse_line(line);
    if (!parsed) return failure(fmt::format("{}: {}", origin, parsed.error()));
    if (*parsed) all.emplace_back(**parsed).origin = origin;
  }
  return all;
}

void suppress(const std::vector<Suppression>& suppressions, Report& report) {
  std::set<const Suppression*> used;
  report.suppressed += std::erase_if(report.findings, [&](const Finding& finding) {
    bool is_matched = false;
    for (const Suppression& suppression : suppressions) {
      if (!matches(suppression, finding)) continue;
      is_matched = true;
      used.insert(&suppression);
    }
    return is_matched;
  });
  for (const Suppression& suppression : suppressions)
    if (!used.contains(&suppression)) report.unused_suppressions.push_back(suppression.origin);
}

std::string suppressions_for(const Report& report, bool starts_file) {
  std::string text = starts_file ? fmt::format("version={}\n", version) : "";
  std::set<std::string> written;
  for (const Finding& finding : report.findings) {
    // A line's number would not last through the next edit, so it is given only where no kernel narrows the place.
    const bool needs_line = finding.kernel.empty() && finding.place.line != 0;
    std::string line = pair_for("kind", finding.kind) + pair_for("kernel", finding.kernel) +
                       pair_for("file", finding.place.file) +
                       pair_for("line", needs_line ? std::to_string(finding.place.line) : "") +
                       pair_for("library", finding.place.file.empty() ? finding.place.binary : "");
    line.back() = '\n';
    if (written.insert(line).second) text += fmt::format("# {}\n{}", printable(finding.message), line);
  }
  return text;
}

}  // namespace cuwhy::report
