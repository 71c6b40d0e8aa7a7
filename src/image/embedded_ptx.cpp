// ptxas copies its input into the cubin with NULs for newlines, but blanks every `.loc` and `.file` line. What they
// said survives in two line tables: one from machine addresses to source lines, one from the same addresses to PTX
// lines. Joining the two gives the source line of each PTX instruction that became machine code, and that line holds
// for its whole paragraph, since a new `.loc` would have left a blank.
#include "image/embedded_ptx.h"

#include <fmt/format.h>

#include <algorithm>

#include "image/line_table.h"
#include "support/text.h"

namespace cuwhy::image {
namespace {

using Row = LineTable::Row;

constexpr std::string_view kSection = ".nv_debug_ptx_txt";
constexpr std::string_view kNoName = "$L__inlined_function";
constexpr size_t kDeepestInlining = 32;

struct Origin {
  const std::vector<Row>* function;
  const Row* row;
};
using Origins = std::multimap<uint32_t, Origin>;  // by PTX line

// By the name of the section that holds the PTX.
std::map<std::string_view, Origins> join(const LineTable& ptx, const LineTable& source) {
  std::map<std::string_view, Origins> units;
  for (const auto& [symbol, rows] : ptx.functions) {
    const auto function = source.functions.find(symbol);
    if (function == source.functions.end()) continue;
    auto next = function->second.begin();
    for (size_t i = 0; i + 1 < rows.size(); ++i) {
      while (next != function->second.end() && next->address <= rows[i].address) ++next;
      if (rows[i].address == rows[i + 1].address || next == function->second.begin() || next[-1].file == 0) continue;
      units[rows[i].file ? ptx.files[rows[i].file - 1] : kSection].emplace(rows[i].line,
                                                                           Origin{&function->second, &next[-1]});
    }
  }
  return units;
}

// The commonest, since ptxas gives the code that it adds the lines of whatever stands nearby.
const Origin* origin_of_lines(const Origins& origins, uint32_t first, uint32_t end) {
  std::map<std::pair<uint32_t, uint32_t>, size_t> votes;
  const Origin* best = nullptr;
  size_t most = 0;
  for (auto it = origins.lower_bound(first); it != origins.end() && it->first < end; ++it) {
    const size_t count = ++votes[{it->second.row->file, it->second.row->line}];
    if (count >= most) std::tie(most, best) = std::pair(count, &it->second);
  }
  return best;
}

// A `.loc` for each call that the code was inlined into, outermost first, and one for the code itself.
void append_locs(std::string& text, const Origin& origin) {
  std::vector<const Row*> frames = {origin.row};
  for (const Row* row = origin.row; row->caller - 1 < origin.function->size() && frames.size() < kDeepestInlining;) {
    row = &(*origin.function)[row->caller - 1];
    if (row->file == 0) break;
    frames.push_back(row);
  }
  std::vector<std::string> points;
  std::ranges::reverse(frames);
  for (const Row* frame : frames) {
    std::string point = fmt::format("{} {} 0", frame->file, frame->line);
    if (std::ranges::count(points, point) > 0) continue;  // without columns, it would be its own caller
    text += ".loc " + point;
    if (!points.empty()) text += fmt::format(", function_name {}, inlined_at {}", kNoName, points.back());
    text += '\n';
    points.push_back(std::move(point));
  }
}

// Follows the text far enough to know where a `.loc` may stand.
struct Position {
  int depth = 0;
  char last = ';';

  void pass(std::string_view line) {
    for (const char c : line.substr(0, line.find("//"))) {
      depth += (c == '{') - (c == '}');
      if (c > ' ') last = c;
    }
  }
  bool between_statements() const { return depth > 0 && std::string_view(";{}:").find(last) != std::string_view::npos; }
};

std::string restore(std::string_view stored, const Origins& origins, const std::vector<std::string>& files) {
  const std::vector<std::string_view> lines = split(stored, '\0');
  std::string text;
  Position position;
  bool located = false;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    located &= position.depth > 0;
    if (!line->empty() && line != lines.begin() && line[-1].empty() && position.between_statements()) {
      const auto end = std::find(line, lines.end(), "");
      if (const Origin* origin = origin_of_lines(origins, line - lines.begin() + 1, end - lines.begin() + 1)) {
        append_locs(text, *origin);
        located = true;
      } else if (std::exchange(located, false)) {
        text += ".loc 1 0 0\n";  // no line is better than a wrong one
      }
    }
    position.pass(*line);
    text.append(*line).append("\n");
  }
  if (origins.empty()) return text;
  for (size_t i = 0; i < files.size(); ++i) {
    std::string name = files[i];
    std::ranges::replace_if(name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '?');
    text += fmt::format(".file {} \"{}\"\n", i + 1, name);
  }
  return text + fmt::format(".section .debug_str\n{{\n{}:\n.b8 0\n}}\n", kNoName);
}

size_t occurrences(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

}  // namespace

std::vector<std::string> embedded_ptx(const Cubin& cubin) {
  std::vector<const Elf::Section*> sections;
  size_t entries = 0;
  for (const Elf::Section& section : cubin.elf().sections()) {
    if (!section.name.starts_with(kSection) || section.bytes.empty()) continue;
    if (!sections.empty() && section.bytes.begin() < sections.back()->bytes.end()) return {};  // damaged
    sections.push_back(&section);
    entries += occurrences(section.bytes, ".entry");
  }
  if (sections.empty() || entries < cubin.kernels().size()) return {};

  const LineTable ptx_lines = read_line_table(cubin.elf(), ".nv_debug_line_sass");
  const LineTable source_lines = read_line_table(cubin.elf(), ".debug_line");
  auto origins = join(ptx_lines, source_lines);
  std::vector<std::string> units;
  units.reserve(sections.size());
  for (const Elf::Section* section : sections) {
    const auto own = origins.extract(section->name);
    units.push_back(restore(section->bytes, own ? own.mapped() : Origins{}, source_lines.files));
  }
  return units;
}

}  // namespace cuwhy::image
