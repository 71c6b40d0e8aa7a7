#include "causes/array_map.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace cuwhy::causes {
namespace {

using plan::Range;

constexpr int64_t most_columns = 48, rows_sampled = 6, most_outside = 12;

class Painter {
 public:
  explicit Painter(const ArrayUse& use) : use_(use), element_(element_bytes(*use.access().offset, use.listed().width)) {
    const plan::Formulas& formulas = use.launch.formulas;
    for (size_t index = 0; index < formulas.accesses.size(); index++) {
      const plan::Footprint::Access& access = use.launch.footprint.accesses[index];
      if (formulas.accesses[index].base != use.listed().base ||
          formulas.accesses[index].direction != use.listed().direction || !access.may_run)
        continue;
      is_exact_ &= access.offset && access.is_complete;
      accesses_.push_back(index);
      touched_ = hull(touched_, access.bytes);
    }
    is_exact_ &= accesses_.size() <= most_accesses && use.bytes.high + 1 >= element_;
  }

  std::vector<std::string> draw(const std::vector<Dimension>& dimensions) {
    if (!is_exact_) return {};
    std::vector<std::string> lines = dimensions.size() >= 2 && dimensions[1].extent > 1 ? plane(dimensions) : bar();
    const bool reads = use_.listed().direction == facts::Direction::read;
    std::vector<std::string> legend;
    for (const auto& [mark, meaning] :
         {std::pair('#', reads ? "read" : "written"), {'.', reads ? "not read" : "missed"}, {'!', "out of bounds"}})
      if (std::ranges::any_of(lines, [&](const std::string& line) { return line.find(mark) != std::string::npos; }))
        legend.push_back(fmt::format("{} {}", mark, meaning));
    lines.push_back(fmt::format("{}", fmt::join(legend, "   ")));
    return is_exact_ ? lines : std::vector<std::string>();
  }

 private:
  static constexpr size_t most_accesses = 16;

  bool is_touched(Range bytes) {
    return std::ranges::any_of(accesses_, [&](size_t index) {
      const plan::Answer answer = touches(use_.launch.formulas, use_.launch.footprint, index, bytes);
      is_exact_ &= answer != plan::Answer::unknown;
      return answer == plan::Answer::yes;
    });
  }

  // A cell stands for the last element of its part, so that a thin strip at the end shows.
  std::string row(int64_t start, int64_t elements) {
    const int64_t columns = std::min(elements, most_columns);
    std::string cells;
    for (int64_t column = 1; column <= columns; column++) {
      const int64_t end = start + column * elements / columns * element_;
      cells += is_touched({end - element_, end - 1}) ? '#' : '.';
    }
    return cells;
  }

  std::string outside(int64_t bytes, int64_t elements) {
    const int64_t cell = std::max<int64_t>(elements / most_columns, 1) * element_;
    return bytes <= 0 ? "" : std::string(std::min((bytes + cell - 1) / cell, most_outside), '!');
  }

  int64_t before() const { return use_.bytes.low - touched_.low; }
  int64_t after() const { return touched_.high - use_.bytes.high; }

  std::vector<std::string> bar() {
    const int64_t elements = (use_.bytes.high + 1 - use_.bytes.low) / element_;
    const std::string left = outside(before(), elements), middle = row(use_.bytes.low, elements);
    return {fmt::format("{}[{}]{}  {}", left, middle, outside(after(), elements),
                        counted(use_.bytes.high + 1 - use_.bytes.low, "byte"))};
  }

  // Of several planes, the last is shown. Rows that look alike share a line.
  std::vector<std::string> plane(const std::vector<Dimension>& dimensions) {
    const Dimension &across = dimensions[0], &down = dimensions[1];
    const int64_t start = dimensions.size() > 2 ? (dimensions.back().extent - 1) * dimensions.back().stride : 0;
    const std::string name = use_.launch.name_of(down.coordinate);
    const auto beyond = [&](int64_t first_byte, int64_t bytes, const char* side) {
      std::string cells = row(first_byte, across.extent);
      const bool shows_none = cells.find('#') == std::string::npos;
      for (char& cell : cells) cell = cell == '#' || shows_none ? '!' : ' ';
      return fmt::format(" {}   {} {}", cells, counted((bytes + down.stride - 1) / down.stride, "row"), side);
    };
    const auto cells_of = [&](int64_t index) { return row(start + index * down.stride, across.extent); };
    const int64_t leap = (down.extent + rows_sampled - 1) / rows_sampled;
    element_ = across.stride;
    std::vector<std::string> lines;
    if (before() > 0) lines.push_back(beyond(use_.bytes.low - down.stride, before(), "before the start"));
    for (int64_t first = 0; first < down.extent;) {
      const std::string cells = cells_of(first);
      int64_t last = first;
      for (int64_t step = leap; step > 0 && last + 1 < down.extent;) {
        const int64_t tried = std::min(last + step, down.extent - 1);
        cells_of(tried) == cells ? last = tried : step /= 2;
      }
      lines.push_back(
          fmt::format("[{}]  {} = {}{}", cells, name, grouped(first), last > first ? " to " + grouped(last) : ""));
      first = std::ssize(lines) < rows_sampled / 2 ? last + 1 : std::max(last + 1, first + leap);
    }
    if (after() > 0) lines.push_back(beyond(start + down.extent * down.stride, after(), "past the end"));
    return lines;
  }

  const ArrayUse& use_;
  int64_t element_;
  std::vector<size_t> accesses_;
  Range touched_ = {0, -1};
  bool is_exact_ = true;
};

}  // namespace

std::vector<std::string> draw_map(const ArrayUse& use, std::span<const plan::Guard> guards) {
  return Painter(use).draw(use.dimensions(guards));
}

}  // namespace cuwhy::causes
