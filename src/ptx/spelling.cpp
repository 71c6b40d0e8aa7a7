#include "ptx/spelling.h"

#include <algorithm>

#include "ptx/diagnostic.h"

namespace cuwhy::ptx {
namespace {

// Insertions, deletions, replacements and swaps of neighbours; `limit` if it takes that many or more.
size_t edit_distance(std::string_view a, std::string_view b, size_t limit) {
  // A difference of case alone costs nothing.
  while (!a.empty() && !b.empty() && (a[0] | 0x20) == (b[0] | 0x20)) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  const size_t gap = std::max(a.size(), b.size()) - std::min(a.size(), b.size());
  if (a.empty() || b.empty() || gap >= limit) return std::min(gap, limit);
  size_t rest = edit_distance(a.substr(1), b.substr(1), limit - 1);
  rest = edit_distance(a.substr(1), b, rest);
  rest = edit_distance(a, b.substr(1), rest);
  if (a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0])
    rest = edit_distance(a.substr(2), b.substr(2), rest);
  return rest + 1;
}

}  // namespace

NearestWord::NearestWord(std::string_view written) : written_(written), best_distance_(written.size() > 5 ? 3 : 2) {}

void NearestWord::offer(std::string_view word) {
  if (word == written_) return;
  const size_t distance = edit_distance(written_, word, best_distance_);
  if (distance == best_distance_) return;
  best_ = word;
  best_distance_ = distance;
}

std::string NearestWord::help() const { return best_.empty() ? "" : "did you mean " + quoted(best_) + "?"; }

}  // namespace cuwhy::ptx
