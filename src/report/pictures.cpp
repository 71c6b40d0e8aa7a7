#include "report/pictures.h"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace

std::string pictures_of(const Finding& finding) { return finding.grid ? grid_picture(*finding.grid) : ""; }

}  // namespace cuwhy::report
