#include "report/pictures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace cuwhy::report {
namespace {

// An area of `columns` by `rows` units, drawn at a size that can be seen whatever its proportions.
class Picture {
 public:
  Picture(double columns, double rows)
      : columns_(columns), rows_(rows), height_(rows == 1 ? 36 : std::clamp(width * rows / columns, 72.0, 260.0)) {}

  // Even a single unit shows.
  void fill(const char* style, double column, double row, double columns, double rows) {
    const double wide = std::clamp(width * columns / columns_, thinnest, width),
                 high = std::clamp(height_ * rows / rows_, thinnest, height_);
    shapes_ += fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", style,
                           std::min(width * column / columns_, width - wide),
                           std::min(height_ * row / rows_, height_ - high), wide, high);
  }

  // Lines that part the area, if they are far enough apart to see.
  void divide(uint32_t across, uint32_t down) {
    std::string path;
    for (uint32_t at = 1; at < across && width / across >= closest_lines; at++)
      path += fmt::format("M{:.1f} 0V{:.1f}", width * at / across, height_);
    for (uint32_t at = 1; at < down && height_ / down >= closest_lines; at++)
      path += fmt::format("M0 {:.1f}H{}", height_ * at / down, width);
    shapes_ += fmt::format(R"(<path d="{}"/>)", path);
  }

  void key(const char* style, std::string_view meaning) {
    keys_ += fmt::format(R"(<span class="key {}">{}</span> )", style, meaning);
  }

  // `first` and `last` label the ends of the lower edge.
  std::string figure(std::string_view title, std::string_view caption, std::string_view first,
                     std::string_view last) const {
    return fmt::format(
        R"(<figure><figcaption><b>{0}</b>{1}</figcaption>)"
        R"(<svg role="img" aria-label="{0}: {1}" viewBox="0 0 {2} {3:.0f}">{4}<text y="{5:.0f}">{6}</text>)"
        R"(<text x="{2}" y="{5:.0f}" text-anchor="end">{7}</text></svg>{8}</figure>)",
        title, caption, width, height_ + 18, shapes_, height_ + 14, first, last, keys_);
  }

 private:
  static constexpr double width = 480, thinnest = 3, closest_lines = 6;
  double columns_, rows_, height_;
  std::string shapes_, keys_;
};

std::string shape_text(const Grid::Dim3& size) {
  const int axes = size[2] != 1 ? 3 : size[1] != 1 ? 2 : 1;
  std::string text = grouped(size[0]);
  for (int axis = 1; axis < axes; axis++) text += " × " + grouped(size[axis]);
  return text;
}

std::string grid_picture(const Grid& grid) {
  const uint64_t columns = uint64_t{grid.blocks[0]} * grid.threads[0],
                 rows = uint64_t{grid.blocks[1]} * grid.threads[1];
  if (columns == 0 || rows == 0 || grid.failing == 0) return "";
  const auto extent = [&](int axis) { return 1.0 + grid.highest[axis] - grid.lowest[axis]; };
  const double layers = 1.0 * grid.blocks[2] * grid.threads[2];
  Picture picture(columns, rows);
  picture.fill("good", 0, 0, columns, rows);
  picture.divide(grid.blocks[0], grid.blocks[1]);
  picture.fill("bad", grid.lowest[0], grid.lowest[1], extent(0), extent(1));
  if (grid.failing < layers * columns * rows) picture.key("good", "no fault here");
  picture.key("bad", fmt::format("{}{}", counted(grid.failing, "thread fails", "threads fail"),
                                 grid.failing < extent(0) * extent(1) * extent(2) ? ", somewhere in this box" : ""));
  return picture.figure(
      "Grid",
      fmt::format("{} block{} of {} threads{}", shape_text(grid.blocks), grid.blocks == Grid::Dim3{1, 1, 1} ? "" : "s",
                  shape_text(grid.threads), layers > 1 ? ", seen along z" : ""),
      rows == 1 ? "x = 0" : "x = 0, y = " + grouped(rows - 1), "x = " + grouped(columns - 1));
}

struct State {
  std::string_view name;
  const char *style, *meaning;
};
constexpr std::array states = {State{"unset", "missed", "holds what was read but never written"},
                               State{"overrun", "bad", "overrun"}, State{"freed", "bad", "used after the free"},
                               State{"misaligned", "bad", "accessed out of alignment"},
                               State{"raced", "raced", "holds what was raced on"}};

std::string signed_text(int64_t number) {
  return number < 0 ? "-" + grouped(-static_cast<uint64_t>(number)) : grouped(number);
}

// The array and what lies around it, in one row or in its own rows.
class ArrayPicture {
 public:
  explicit ArrayPicture(const Layout& layout) : layout_(layout), high_(layout.bytes) {
    for (const Layout::Span& span : layout.spans) {
      low_ = std::min(low_, span.begin);
      high_ = std::max(high_, span.end);
    }
    // A wild access would shrink the array to nothing.
    first_ = std::max<double>(low_, -farthest * layout.bytes);
    last_ = std::min<double>(high_, (farthest + 1) * layout.bytes);
    is_cut_ = first_ > low_ || last_ < high_;
    row_ = layout.row_bytes != 0 ? layout.row_bytes : last_ - first_;
    if (layout.row_bytes != 0) first_ = std::floor(first_ / row_) * row_;
  }

  std::string draw() const {
    Picture picture(row_, std::ceil((last_ - first_) / row_));
    fill(picture, "idle", {.end = static_cast<int64_t>(layout_.bytes)});
    picture.key("idle", "the array");
    for (const Layout::Span& span : layout_.spans)
      if (const auto* state = std::ranges::find(states, span.state, &State::name); state != states.end())
        fill(picture, state->style, span);
    for (const State& state : states)
      if (std::ranges::count(layout_.spans, state.name, &Layout::Span::state) != 0)
        picture.key(state.style, state.meaning);
    return picture.figure("Array",
                          counted(layout_.bytes, "byte") +
                              (layout_.row_bytes != 0 ? " in rows of " + grouped(layout_.row_bytes) : "") +
                              (is_cut_ ? "; the overrun goes further than is drawn" : ""),
                          "byte " + signed_text(low_), "byte " + signed_text(high_));
  }

 private:
  static constexpr double farthest = 4;

  // The rest of its first row, whole rows, and the start of its last.
  void fill(Picture& picture, const char* style, const Layout::Span& span) const {
    double from = std::clamp<double>(span.begin, first_, last_ - 1) - first_;
    const double to = std::clamp<double>(span.end, first_ + 1, last_) - first_;
    for (int piece = 0; piece < 3 && from < to; piece++) {
      const double row = std::floor(from / row_), column = from - row * row_;
      const double rows = column == 0 ? std::max(std::floor((to - from) / row_), 1.0) : 1;
      const double columns = std::min(to - from, row_ - column);
      picture.fill(style, column, row, columns, rows);
      from += columns * rows;
    }
  }

  const Layout& layout_;
  int64_t low_ = 0, high_;
  double first_, last_, row_;
  bool is_cut_;
};

}  // namespace

std::string pictures_of(const Finding& finding) {
  return (finding.layout && finding.layout->bytes != 0 ? ArrayPicture(*finding.layout).draw() : "") +
         (finding.grid ? grid_picture(*finding.grid) : "");
}

}  // namespace cuwhy::report
