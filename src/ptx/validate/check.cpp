#include "ptx/validate/check.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace cuwhy::ptx {
namespace {

// The report shows less than this of a line.
constexpr size_t kLongestLine = 4096;

// Finds the lines of positions that come in order.
class Lines {
 public:
  explicit Lines(std::string_view text) : text_(text), end_(end_from(0)) {}

  void go_to(size_t position) {
    while (position > end_ && end_ + 1 < text_.size()) {
      start_ = end_ + 1;
      end_ = end_from(start_);
      ++number_;
    }
  }
  uint32_t number() const { return number_; }
  uint32_t column(size_t position) const { return std::min(position, end_) - start_ + 1; }
  std::string_view text() const {
    const std::string_view line = text_.substr(start_, end_ - start_);
    return line.substr(0, line.size() - line.ends_with('\r'));
  }

 private:
  size_t end_from(size_t start) const { return std::min(text_.find('\n', start), text_.size()); }

  std::string_view text_;
  size_t start_ = 0, end_;
  uint32_t number_ = 1;
};

bool is_of_encoding(const Diagnostic& diagnostic) {
  return diagnostic.kind == "non-ascii" || diagnostic.kind == "nul-in-text";
}

report::Finding finding_of(Diagnostic& diagnostic, report::Place place, std::string_view line,
                           std::span<const SourceFile> files) {
  report::Finding finding = {.kind = std::string(diagnostic.kind),
                             .severity = diagnostic.is_warning ? report::Severity::warning : report::Severity::error,
                             .message = std::move(diagnostic.message),
                             .place = std::move(place),
                             .caret_width = std::max(diagnostic.length, 1U),
                             .count = diagnostic.count,
                             .help = std::move(diagnostic.help)};
  if (finding.place.column < kLongestLine) finding.source_line = line.substr(0, finding.place.column + 200);
  if (diagnostic.count > 1) finding.notes.push_back("the same at " + counted(diagnostic.count - 1, "later place"));
  const auto file = std::ranges::lower_bound(files, diagnostic.source.file, {}, &SourceFile::index);
  if (diagnostic.source.line && file != files.end() && file->index == diagnostic.source.file) {
    const report::Place source = {std::string(file->path.substr(0, kLongestLine)), diagnostic.source.line,
                                  diagnostic.source.column};
    finding.notes.push_back("generated from " + to_text(source));
    finding.related.push_back({"source", source});
  }
  return finding;
}

}  // namespace

void check(std::string_view bytes, const std::string& name, const Destination& destination, report::Report& report) {
  Decoded decoded;
  decode(bytes, decoded);
  Validation validation;
  if (decoded.is_text) {
    validation = validate(decoded.text);
    check_loading(decoded.text, destination, validation);
  }
  std::vector<Diagnostic>& all = validation.diagnostics;
  all.insert(all.begin(), decoded.diagnostics.begin(), decoded.diagnostics.end());
  std::ranges::stable_sort(all, {}, &Diagnostic::position);
  std::ranges::stable_sort(validation.files, {}, &SourceFile::index);
  Lines lines(decoded.text);
  uint32_t garbled_line = 0;
  const std::string_view first = lines.text();
  const bool has_bare_returns =
      first.size() + 1 >= decoded.text.size() && first.find('\r', first.find("//")) != std::string_view::npos;
  for (Diagnostic& diagnostic : all) {
    lines.go_to(diagnostic.position);
    report::Place place = {name, lines.number(), lines.column(diagnostic.position)};
    if (diagnostic.kind == "ptx-syntax" && has_bare_returns)
      diagnostic.help = "the lines end in CR alone, which does not end a `//` comment; save the file with LF or CRLF";
    if (is_of_encoding(diagnostic)) garbled_line = place.line;
    if (diagnostic.kind == kLimitKind) {
      report.obstacles.push_back({"the check stopped early: " + diagnostic.message, "", std::move(place)});
    } else if (diagnostic.kind != "ptx-syntax" || place.line != garbled_line) {
      report.findings.push_back(finding_of(diagnostic, std::move(place), lines.text(), validation.files));
    }
  }
}

std::vector<report::Finding> errors_in(std::string_view bytes, const Destination& destination) {
  report::Report report;
  check(bytes, "", destination, report);
  std::erase_if(report.findings,
                [](const report::Finding& found) { return found.severity != report::Severity::error; });
  return std::move(report.findings);
}

}  // namespace cuwhy::ptx
