#include "plan/shortfall.h"

#include <algorithm>

namespace cuwhy::plan {
namespace {

using facts::Direction;

std::vector<Guard> guards_for(const Formulas& formulas, const Footprint& footprint, size_t store) {
  std::vector<Guard> guards = footprint.accesses[store].guards;
  if (!guards.empty()) return guards;
  for (size_t load = 0; load < store; load++) {
    const Footprint::Access& access = footprint.accesses[load];
    if (access.offset && access.is_complete && formulas.accesses[load].space == ptx::Space::global &&
        have_same_index(formulas, footprint, load, store))
      return access.guards;
  }
  return guards;
}

// Such a kernel fits its work to whatever launch it gets.
bool adapts_to(const Formulas& formulas, const Footprint& footprint, Variable variable) {
  const auto is_grid_size = [&](const Formulas::Node& node) {
    return node.op == Formulas::Op::special && variable >= block_variable(0) && node.value == 6 + variable;
  };
  const auto strides_past = [&](const Guard& guard) {
    const Wide span = Wide{guard.room.coefficient(variable)} * (footprint.variables[variable].high + 1);
    return span < 0 &&
           std::ranges::any_of(
               guard.room.terms,
               [&](const Term& term) { return term.variable >= first_counter && term.coefficient <= span; });
  };
  return std::ranges::any_of(formulas.nodes, is_grid_size) ||
         std::ranges::any_of(footprint.accesses, [&](const Footprint::Access& access) {
           return std::ranges::any_of(access.guards, strides_past);
         });
}

// The last value of the variable that the guard lets through, if it is a bound along the variable's axis alone.
std::optional<int64_t> last_allowed(const Guard& guard, Variable variable) {
  const int64_t step = -guard.room.coefficient(variable);
  const auto is_own = [&](const Term& term) {
    return term.variable % 3 == variable % 3 && term.variable <= variable && term.coefficient < 0;
  };
  if (step <= 0 || !std::ranges::all_of(guard.room.terms, is_own)) return std::nullopt;
  return guard.room.constant / step;
}

class Search {
 public:
  Search(const Formulas& formulas, const Footprint& footprint, uint32_t store, Range array)
      : formulas_(formulas),
        footprint_(footprint),
        store_(formulas.accesses[store]),
        offset_(*footprint.accesses[store].offset),
        array_(array),
        found_{.access = store,
               .guards = guards_for(formulas, footprint, store),
               .variables = footprint.variables,
               .is_certain = footprint.accesses[store].is_complete} {}

  std::optional<Shortfall> run() {
    for (Variable variable = 0; variable < first_counter; variable++) grow(variable);
    std::vector<Linear> inside = rooms_of(found_.guards);
    inside.push_back(offset_.plus(-array_.low));
    inside.push_back(offset_.times(-1).plus(array_.high + 1 - store_.width));
    for (const Shortfall::Axis& axis : found_.axes) {
      std::vector<Range> beyond = found_.variables;
      beyond[axis.variable].low = footprint_.variables[axis.variable].high + 1;
      for (const int sign : {-1, 1})
        if (const std::optional<int64_t> end = highest_of(offset_.times(sign), inside, beyond);
            end && is_missed(sign * *end))
          found_.missed.push_back(sign * *end);
    }
    if (found_.missed.empty()) return std::nullopt;
    found_.is_slip =
        ends_with_array() &&
        (has_idle_blocks_ || std::ranges::all_of(found_.axes, [&](const auto& axis) { return is_rounded_down(axis); }));
    return found_;
  }

 private:
  void grow(Variable variable) {
    const Guard* tightest = nullptr;
    for (const Guard& guard : found_.guards)
      if (const std::optional<int64_t> last = last_allowed(guard, variable))
        if (!tightest || *last < *last_allowed(*tightest, variable)) tightest = &guard;
    if (!tightest) return;
    const int64_t last = *last_allowed(*tightest, variable), launched = footprint_.variables[variable].high;
    if (variable >= block_variable(0) && last >= 0 && last < launched) {
      has_idle_blocks_ = true;
      found_.variables[variable].high = last;
    }
    if (last > launched && last <= INT32_MAX && !adapts_to(formulas_, footprint_, variable)) {
      found_.axes.push_back({variable, *tightest});
      found_.variables[variable].high = last;
    }
  }

  bool is_missed(int64_t byte) const {
    for (size_t index = 0; index < formulas_.accesses.size(); index++) {
      const Formulas::Access& other = formulas_.accesses[index];
      if (other.base == store_.base && other.direction != Direction::read &&
          footprint_.accesses[index].bytes.holds(byte) &&
          (!footprint_.accesses[index].offset || touches(formulas_, footprint_, index, {byte, byte}) != Answer::no))
        return false;
    }
    return true;
  }

  bool ends_with_array() const {
    const int64_t last = range_of(offset_, found_.variables, rooms_of(found_.guards)).high;
    return last <= array_.high && last + element_bytes(offset_, store_.width) > array_.high;
  }

  bool is_rounded_down(const Shortfall::Axis& axis) const {
    return axis.variable >= block_variable(0) &&
           found_.variables[axis.variable].high == footprint_.variables[axis.variable].high + 1 &&
           range_of(axis.guard.room, found_.variables).low < 0;
  }

  const Formulas& formulas_;
  const Footprint& footprint_;
  const Formulas::Access& store_;
  const Linear& offset_;
  const Range array_;
  Shortfall found_;
  bool has_idle_blocks_ = false;
};

}  // namespace

std::optional<Shortfall> find_shortfall(const Formulas& formulas, const Footprint& footprint, int32_t base,
                                        Range array) {
  // The rest are the copies that unrolling makes.
  constexpr int most_stores = 8;
  int tried = 0;
  for (uint32_t index = 0; index < formulas.accesses.size() && tried < most_stores; index++) {
    const Formulas::Access& access = formulas.accesses[index];
    if (access.base != base || access.direction != Direction::write || !footprint.accesses[index].offset) continue;
    tried++;
    std::optional<Shortfall> found = Search(formulas, footprint, index, array).run();
    if (found && (found->is_certain || found->is_slip)) return found;
  }
  return std::nullopt;
}

bool have_same_index(const Formulas& formulas, const Footprint& footprint, size_t one, size_t other) {
  return footprint.accesses[one].offset->times(formulas.accesses[other].width) ==
         footprint.accesses[other].offset->times(formulas.accesses[one].width);
}

Answer touches(const Formulas& formulas, const Footprint& footprint, size_t access, Range bytes) {
  const Footprint::Access& evaluated = footprint.accesses[access];
  return can_fall_in(*evaluated.offset, {bytes.low - formulas.accesses[access].width + 1, bytes.high},
                     evaluated.rooms(), footprint.variables);
}

int64_t element_bytes(const Linear& offset, uint32_t width) {
  int64_t shortest = unbounded;
  for (const Term& term : offset.terms) shortest = std::min(shortest, std::abs(term.coefficient));
  return offset.is_constant() ? width : std::max<int64_t>(shortest, width);
}

}  // namespace cuwhy::plan
