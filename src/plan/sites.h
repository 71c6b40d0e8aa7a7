// A site is what one finding is about. The copies that unrolling makes of an access share one.
#pragma once

#include <map>

#include "facts/facts.h"
#include "plan/code.h"

namespace cuwhy::plan {

// An array that is not an allocation, or a kernel argument: what a site's pointer may have come from.
struct NamedArray {
  facts::Memory memory = facts::Memory::shared_variable;
  std::string name;
  uint64_t size = 0;
  auto operator<=>(const NamedArray&) const = default;
};

struct Site {
  std::vector<facts::SourceLine> lines;  // innermost first; empty without line information
  std::string function;
  facts::Direction direction = facts::Direction::read;
  uint32_t width = 0;  // 0 for a call
  bool loaded_pointer = false;
  std::optional<NamedArray> array;  // where only one can reach it
  int32_t parameter = -1, parameter_offset = 0;

  // Whether the place lies wholly in NVIDIA's or the system's headers, so that a report needs the caller's.
  bool is_foreign() const;
  auto operator<=>(const Site&) const = default;
};

// A barrier or warp-wide instruction that some threads may pass by. See meetings.h.
struct Suspect {
  uint32_t site = 0, code = 0;
  std::vector<facts::SourceLine> branch;
};

class SiteTable {
 public:
  uint32_t intern(const Site& site);
  const std::vector<Site>& all() const { return sites_; }

 private:
  std::vector<Site> sites_;
  std::map<Site, uint32_t> numbers_;
};

// The source lines of each statement of a function, from its `.loc` directives.
class LineTable {
 public:
  LineTable(const ptx::Module& module, const ptx::Function& function);
  std::vector<facts::SourceLine> lines_of(StatementIndex statement) const;
  facts::SourceLine definition() const;
  // The user's own line, where the statement is inlined from a header. Null before the first `.loc`.
  const ptx::SourcePoint* point_of(StatementIndex statement) const;

 private:
  static constexpr uint32_t none = ~0U;
  struct Point {
    ptx::SourcePoint point;
    uint32_t caller = none;
  };
  facts::SourceLine line_at(const ptx::SourcePoint& point) const;

  const ptx::Module& module_;
  std::vector<Point> points_;
  std::vector<uint32_t> point_of_statement_;
};

}  // namespace cuwhy::plan
