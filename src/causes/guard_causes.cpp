#include "causes/guard_causes.h"

#include <fmt/format.h>

#include <algorithm>

#include "causes/wording.h"
#include "support/text.h"

namespace cuwhy::causes {
namespace {

using plan::Answer;
using plan::Guard;
using plan::Linear;
using Dimensions = std::vector<Dimension>;

bool is_overrun(const Dimension& dimension) { return dimension.reach() > dimension.extent; }

std::vector<Guard> guards_lacked(const ArrayUse& store, const plan::Footprint::Access& load) {
  std::vector<Guard> lacked = load.guards;
  std::erase_if(lacked, [&](const Guard& guard) {
    return range_of(guard.room, store.launch.footprint.variables, store.access().rooms()).low >= 0 ||
           std::ranges::any_of(guard.room.terms, [&](const plan::Term& term) {
             return term.variable >= plan::first_counter && store.access().offset->coefficient(term.variable) == 0;
           });
  });
  return lacked;
}

// One of the guards of a load that would do for this store, and the end of what the store would then write.
std::optional<std::pair<Guard, int64_t>> guard_to_share(const ArrayUse& store) {
  const IndexedLaunch& launch = store.launch;
  const bool overruns = store.can_overrun(store.access().rooms(), launch.footprint.variables) != Answer::no;
  for (size_t index = 0; index < store.index; index++) {
    const plan::Footprint::Access& load = launch.footprint.accesses[index];
    if (launch.formulas.accesses[index].direction != facts::Direction::read || !load.offset) continue;
    const std::vector<Guard> lacked = guards_lacked(store, load);
    if (lacked.empty()) continue;
    std::vector<Linear> rooms = store.access().rooms();
    std::ranges::move(rooms_of(lacked), std::back_inserter(rooms));
    const int64_t last = range_of(*store.access().offset, launch.footprint.variables, rooms).high;
    if (overruns ? store.can_overrun(rooms, launch.footprint.variables) == Answer::no
                 : have_same_index(launch.formulas, launch.footprint, index, store.index))
      return std::pair(lacked[0], overruns ? last : store.bytes.high);
  }
  return std::nullopt;
}

class Judge {
 public:
  Judge(const ArrayUse& use, std::span<const Guard> guards)
      : use_(use), launch_(use.launch), dimensions_(use.dimensions(guards)) {}

  std::optional<Verdict> of_access() const {
    Dimensions overrun;
    std::ranges::copy_if(dimensions_, std::back_inserter(overrun), is_overrun);
    if (overrun.empty()) return edge_neighbours();
    if (!extents_would_do()) return std::nullopt;
    const auto guarded = std::ranges::find_if(overrun, [](const Dimension& one) { return one.guard.has_value(); });
    if (guarded == overrun.end()) return unguarded(overrun);
    if (guarded->limit() == guarded->extent + 1 && !swapped())
      return Verdict{"off-by-one",
                     fmt::format("{} lets {} reach {}, and the last index is {}", launch_.guard_phrase(*guarded->guard),
                                 name(*guarded), grouped(guarded->extent), grouped(guarded->extent - 1)),
                     fmt::format("go on only if {}: look for `<=` in place of `<`, or `>` in place of `>=`", tests())};
    if (has_wrong_stride()) return wrong_stride();
    if (swapped() || is_limit_at_fault(*guarded)) return wrong_limit(*guarded);
    return Verdict{
        nullptr, "",
        fmt::format("{} lets {} run up to {}, and the array has room for {}: make it {} long, or lower the limit",
                    launch_.guard_phrase(*guarded->guard), name(*guarded), limit(*guarded), grouped(guarded->extent),
                    counted(guarded->limit() * guarded->stride, "byte"))};
  }

  std::optional<Verdict> of_shortfall() const {
    const auto beyond =
        std::ranges::find_if(dimensions_, [](const Dimension& one) { return one.guard && one.limit() > one.extent; });
    if (beyond == dimensions_.end() || !extents_would_do()) return std::nullopt;
    return wrong_limit(*beyond);
  }

 private:
  std::string name(const Dimension& dimension) const { return launch_.name_of(dimension.coordinate); }
  std::string limit(const Dimension& dimension) const {
    return launch_.number_phrase(dimension.limit(), dimension.guard->limit);
  }

  bool extents_would_do() const {
    std::vector<Linear> rooms = use_.access().rooms();
    for (const Dimension& dimension : dimensions_)
      rooms.push_back(dimension.coordinate.times(-1).plus(dimension.extent - 1));
    return use_.can_overrun(rooms, launch_.footprint.variables) == Answer::no;
  }

  std::optional<std::pair<Dimension, Dimension>> swapped() const {
    for (const Dimension& a : dimensions_)
      for (const Dimension& b : dimensions_)
        if (a.guard && b.guard && a.stride < b.stride && a.extent != b.extent && a.limit() == b.extent &&
            b.limit() == a.extent)
          return std::pair(a, b);
    return std::nullopt;
  }

  // Swapped limits look just like a stride taken from the wrong side. The grid tells which the author meant.
  bool has_wrong_stride() const {
    const auto pair = swapped();
    return pair && pair->first.is_launched_for(pair->first.limit()) &&
           pair->second.is_launched_for(pair->second.limit()) &&
           !(pair->first.is_launched_for(pair->first.extent) && pair->second.is_launched_for(pair->second.extent));
  }

  Verdict wrong_stride() const {
    const auto [inner, outer] = *swapped();
    return {nullptr, "",
            fmt::format("the index multiplies {} by {}, but a row is as long as {} runs: multiply by {}", name(outer),
                        launch_.number_phrase(inner.extent, outer.guard->limit), name(inner), limit(inner))};
  }

  // Then the launch was made for that other array, and this one is too short.
  bool fits_another_array(int64_t count, const Dimension& dimension) const {
    for (size_t index = 0; index < launch_.formulas.accesses.size(); index++) {
      const int32_t base = launch_.formulas.accesses[index].base;
      if (base < 0 || launch_.fact.pointers[base] == 0 || !launch_.footprint.accesses[index].offset) continue;
      const facts::Array& array = launch_.fact.arrays[base];
      for (const Dimension& other : ArrayUse{launch_, array, launch_.bytes_of(base, array), index}.dimensions({}))
        if (other.coordinate == dimension.coordinate && other.extent == count) return true;
    }
    return false;
  }

  bool is_argument(int64_t value) const {
    return std::ranges::count(launch_.launch.arguments, static_cast<uint64_t>(value)) != 0;
  }

  // Rather than the array's size.
  bool is_limit_at_fault(const Dimension& dimension) const {
    if (is_argument(dimension.extent) || std::ranges::count(dimensions_, dimension.limit(), &Dimension::extent) != 0)
      return true;
    return dimension.is_launched_for(dimension.extent) && dimension.limit() >= dimension.launched &&
           !fits_another_array(dimension.limit(), dimension);
  }

  // "`col < width && row < height`"
  std::string tests() const {
    const auto pair = swapped();
    std::vector<std::string> tests;
    for (const Dimension& dimension : dimensions_) {
      if (!dimension.guard && !is_overrun(dimension)) continue;
      const bool is_swapped =
          pair && (dimension.stride == pair->first.stride || dimension.stride == pair->second.stride);
      const int64_t bound =
          dimension.guard && !is_swapped ? std::min(dimension.limit(), dimension.extent) : dimension.extent;
      const std::string named = launch_.name_of(bound, dimension.guard ? dimension.guard->limit : std::nullopt);
      tests.push_back(fmt::format("{} < {}", name(dimension), named.empty() ? std::to_string(bound) : named));
    }
    return fmt::format("`{}`", fmt::join(tests, " && "));
  }

  std::string shape() const {
    std::vector<std::string> extents;
    for (const Dimension& dimension : dimensions_) extents.push_back(grouped(dimension.extent));
    return fmt::format("{}", fmt::join(extents, " x "));
  }

  // What else must change once the guard is right.
  std::string further_steps() const {
    std::string steps = use_.access().guards.empty() ? "; move the store under that guard too" : "";
    facts::Dim3 grid = launch_.launch.grid;
    bool is_short = false;
    for (const Dimension& dimension : dimensions_) {
      if (dimension.coordinate.terms.back().variable < plan::block_variable(0)) continue;
      grid[dimension.axis()] = dimension.steps_for(dimension.extent);
      is_short |= dimension.launched < dimension.extent &&
                  (swapped() || (dimension.guard && dimension.limit() >= dimension.extent));
    }
    return is_short ? fmt::format("{}; and launch a grid of {} blocks", steps, coordinates(grid, grid)) : steps;
  }

  Verdict wrong_limit(const Dimension& dimension) const {
    const std::string guard = launch_.guard_phrase(*dimension.guard);
    const auto pair = swapped();
    return {
        "wrong-guard",
        pair ? fmt::format(
                   "{} has its limits swapped: it tests {} against {} and {} against {}, and the array has room for {}",
                   guard, name(pair->first), limit(pair->first), name(pair->second), limit(pair->second), shape())
             : fmt::format("{} tests {} against {}, and the array has room for {}", guard, name(dimension),
                           limit(dimension), shape()),
        fmt::format("change the guard to go on only if {}{}", tests(), further_steps())};
  }

  std::optional<Verdict> unguarded(const Dimensions& overrun) const {
    const Dimension& first = overrun.back();
    for (const Guard& guard : use_.access().alternatives)
      if (first.is_bounded_by(guard) && guard.room.constant + 1 == first.extent)
        return Verdict{
            "wrong-guard",
            fmt::format("{} lets a thread through when any one of its tests passes", launch_.guard_phrase(guard)),
            "join tests for being inside with `&&`, and tests for being outside with `||`"};
    const auto bounds_first = [&](const Guard& guard) {
      return guard.room.coefficient(first.coordinate.terms[0].variable) < 0;
    };
    if (std::ranges::any_of(use_.access().guards, bounds_first) || fits_another_array(first.launched, first) ||
        !(first.is_launched_for(first.extent) || is_argument(first.extent)))
      return std::nullopt;
    return Verdict{
        "missing-guard",
        dimensions_.size() == 1 && first.coordinate.terms[0].variable < plan::block_variable(0)
            ? fmt::format("{} threads run for {} elements, and the last {} this access", grouped(first.launched),
                          shape(), counted(first.launched - first.extent, "reaches", "reach"))
            : fmt::format("{} runs up to {} with no guard, and the array has room for {}", name(first),
                          grouped(first.launched), shape()),
        fmt::format("make this access only if {}", tests())};
  }

  // Each index stays within the array, but the access is to a neighbour of that element.
  std::optional<Verdict> edge_neighbours() const {
    if (dimensions_.size() < 2) return std::nullopt;
    int64_t rest = use_.access().offset->constant;
    std::vector<std::string> shifts;
    for (auto dimension = dimensions_.rbegin(); dimension != dimensions_.rend(); ++dimension) {
      if (2 * std::abs(rest) <= dimension->stride) continue;
      shifts.push_back(fmt::format("{} {} 1", name(*dimension), rest < 0 ? '-' : '+'));
      rest += rest < 0 ? dimension->stride : -dimension->stride;
    }
    if (rest != 0 || shifts.empty()) return std::nullopt;
    return Verdict{"off-by-one",
                   fmt::format("the access is at {}, which lies outside for threads at the edge of the {} elements",
                               fmt::join(shifts, " and "), shape()),
                   "leave out the first and last row and column, or clamp the neighbours' indices"};
  }

  const ArrayUse& use_;
  const IndexedLaunch& launch_;
  Dimensions dimensions_;
};

}  // namespace

std::optional<Verdict> store_outside_guard(std::span<const ArrayUse> uses) {
  std::optional<Guard> guard;
  bool fills_array = false;
  for (const ArrayUse& use : uses) {
    const auto shared = use.listed().direction != facts::Direction::read ? guard_to_share(use) : std::nullopt;
    if (!shared) return std::nullopt;
    guard = shared->first;
    // An unrolled store reaches the end in only one of its copies.
    fills_array |=
        uses.size() > 1 || shared->second + element_bytes(*use.access().offset, use.listed().width) > use.bytes.high;
  }
  if (!fills_array) return std::nullopt;
  const std::string phrase = uses[0].launch.guard_phrase(*guard);
  return Verdict{"store-outside-guard", phrase + " stops the spare threads from loading, but not from storing",
                 fmt::format("put this store under {} too", phrase)};
}

std::optional<Verdict> faulty_guard(const ArrayUse& use) { return Judge(use, use.access().guards).of_access(); }

Verdict guard_beyond_array(const ArrayUse& use, const plan::Shortfall& shortfall) {
  Verdict verdict =
      Judge(use, shortfall.guards)
          .of_shortfall()
          .value_or(
              Verdict{"wrong-guard",
                      use.launch.guard_phrase(shortfall.axes[0].guard) + " lets threads past the end of the array",
                      "test each index against the array's own extent, and launch enough blocks to reach it"});
  verdict.message += "; a grid that only reached this guard's limits would overrun the array";
  return verdict;
}

}  // namespace cuwhy::causes
