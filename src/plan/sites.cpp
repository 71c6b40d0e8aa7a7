#include "plan/sites.h"

#include <algorithm>

#include "facts/foreign.h"

namespace cuwhy::plan {

bool Site::is_foreign() const {
  return std::ranges::all_of(lines, [](const facts::SourceLine& line) { return facts::is_foreign_source(line.file); });
}

uint32_t SiteTable::intern(const Site& site) {
  const auto [entry, added] = numbers_.try_emplace(site, sites_.size());
  if (added) sites_.push_back(site);
  return entry->second;
}

LineTable::LineTable(const ptx::Module& module, const ptx::Function& function) : module_(module) {
  // `inlined_at` names only the nearest call. That call's own `.loc` came earlier and names the next.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> latest;
  const auto key = [](const ptx::SourcePoint& point) { return std::tuple(point.file, point.line, point.column); };
  uint32_t current = none;
  for (const ptx::Statement& statement : function.body) {
    // Line 0 marks code that the compiler made up or moved; the line before it is the best guess.
    if (const auto* loc = std::get_if<const ptx::Loc*>(&statement.what); loc && (*loc)->point.line != 0) {
      uint32_t caller = none;
      if (const auto& call = (*loc)->inlined_at) {
        const auto [entry, added] = latest.try_emplace(key(*call), points_.size());
        if (added) points_.push_back({*call});
        caller = entry->second;
      }
      current = latest[key((*loc)->point)] = points_.size();
      points_.push_back({(*loc)->point, caller});
    }
    point_of_statement_.push_back(current);
  }
}

facts::SourceLine LineTable::line_at(const ptx::SourcePoint& point) const {
  const auto file = std::ranges::find(module_.files, point.file, &ptx::SourceFile::index);
  return {file == module_.files.end() ? "" : std::string(file->path), point.line, point.column};
}

std::vector<facts::SourceLine> LineTable::lines_of(StatementIndex statement) const {
  std::vector<facts::SourceLine> lines;
  for (uint32_t at = point_of_statement_[statement]; at != none; at = points_[at].caller)
    lines.push_back(line_at(points_[at].point));
  return lines;
}

facts::SourceLine LineTable::definition() const {
  return points_.empty() ? facts::SourceLine{} : line_at(points_[0].point);
}

const ptx::SourcePoint* LineTable::point_of(StatementIndex statement) const {
  uint32_t at = point_of_statement_[statement];
  if (at == none) return nullptr;
  while (points_[at].caller != none && facts::is_foreign_source(line_at(points_[at].point).file))
    at = points_[at].caller;
  return &points_[at].point;
}

}  // namespace cuwhy::plan
