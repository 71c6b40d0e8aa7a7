#include "checker/strides.h"

#include <algorithm>
#include <set>
#include <utility>

#include "checker/indexing.h"
#include "facts/channel.h"
#include "support/forever.h"

namespace cuwhy::checker {
namespace {

using facts::Argument;
using plan::Linear;

struct Judged {
  std::mutex mutex;
  std::set<std::tuple<const void*, const facts::Stack*, const facts::Passed*>> launches;
};

bool is_view(const Argument& array) {
  if (array.kind != Argument::Kind::array || array.strides.size() != array.shape.size()) return false;
  int64_t dense = array.item_size;
  bool differs = false;
  for (size_t axis = array.shape.size(); axis-- > 0; dense *= array.shape[axis])
    differs |= array.shape[axis] > 1 && array.strides[axis] != dense;
  return differs && dense != 0;
}

// An array's layout, and how one launch indexes it.
class Use {
 public:
  Use(const LaunchRecord& launch, const plan::Footprint& footprint, uint32_t parameter)
      : array_(launch.call.passed->arguments[parameter]), shape_(launch.shape), dense_bytes_(array_.item_size) {
    for (size_t axis = array_.shape.size(); axis-- > 0; dense_bytes_ *= array_.shape[axis]) {
      if (array_.shape[axis] <= 1) continue;
      dense_strides_.push_back(dense_bytes_);
      axes_.push_back({is_view(array_) ? array_.strides[axis] : dense_bytes_, array_.shape[axis]});
    }
    const plan::Formulas& formulas = formulas_of(launch);
    for (size_t index = 0; index < formulas.accesses.size(); index++) {
      const plan::Formulas::Access& formula = formulas.accesses[index];
      const plan::Footprint::Access& access = footprint.accesses[index];
      if (formula.base < 0 || !access.may_run || !access.offset || access.offset->is_constant()) continue;
      const plan::Formulas::Base& base = formulas.bases[formula.base];
      if (base.kind != plan::Formulas::Base::Kind::argument || base.parameter != parameter) continue;
      if (offsets_.empty()) line_ = formulas.lines[formula.line];
      offsets_.push_back(*access.offset);
      touched_ = {std::min(touched_.low, access.bytes.low), std::max(touched_.high, access.bytes.high)};
    }
  }

  const facts::SourceLine& line() const { return line_; }

  bool contradicts_strides(const std::vector<Use>& all) const {
    if (!is_view(array_) || touched_.low != 0 || 2 * touched_.high < dense_bytes_) return false;
    if (!is_permutation()) return touched_.high < dense_bytes_ && !follows_own_strides() && !stays_in_overlap();
    // The order in memory does not matter to a kernel that treats each element alike, if all its arrays share it.
    const auto is_paired = [&](const Use& other) {
      return other.array_.shape == array_.shape && is_indexed_like(other);
    };
    if (std::ranges::any_of(all, [&](const Use& other) { return is_paired(other) && !is_ordered_like(other); }))
      return true;
    return !std::ranges::all_of(all, [&](const Use& other) { return other.offsets_.empty() || is_paired(other); }) &&
           follows_dense_strides() && !follows_own_strides();
  }

 private:
  struct Axis {
    int64_t stride, extent;
    auto operator<=>(const Axis&) const = default;
  };

  // Whether it has a contiguous array's bytes in another order, as a transposed one does.
  bool is_permutation() const {
    int64_t next = array_.item_size;
    return std::ranges::all_of(std::multiset(axes_.begin(), axes_.end()), [&](const Axis& axis) {
      return axis.stride == std::exchange(next, next * axis.extent);
    });
  }

  // A broadcast or a sliding window has fewer bytes than elements.
  bool stays_in_overlap() const {
    int64_t end = array_.item_size;
    for (const Axis& axis : axes_) end += std::max<int64_t>(axis.stride, 0) * (axis.extent - 1);
    return end < dense_bytes_ && touched_.high < end;
  }

  // `blockIdx.x * blockDim.x` and a grid-stride loop only carry the thread's index on, whatever the array's shape.
  bool continues_thread_index(const Linear& offset, const plan::Term& term) const {
    for (int axis = 0; axis < 3; axis++) {
      const int64_t block = offset.coefficient(plan::thread_variable(axis)) * shape_.block[axis];
      if ((term.variable == plan::block_variable(axis) && term.coefficient == block) ||
          (term.variable >= plan::first_counter && term.coefficient == block * shape_.grid[axis]))
        return true;
    }
    return false;
  }

  template <class Fits>
  bool has_step(Fits fits) const {
    return std::ranges::any_of(offsets_, [&](const Linear& offset) {
      return std::ranges::any_of(offset.terms, [&](const plan::Term& term) { return fits(offset, term); });
    });
  }

  bool follows_dense_strides() const {
    return has_step([&](const Linear& offset, const plan::Term& term) {
      return std::ranges::count(dense_strides_, term.coefficient) != 0 &&
             std::ranges::count(axes_, term.coefficient, &Axis::stride) == 0 && !continues_thread_index(offset, term);
    });
  }

  bool follows_own_strides() const {
    return has_step([&](const Linear& /*offset*/, const plan::Term& term) {
      const int64_t most_unrolled = term.variable >= plan::first_counter ? 16 : 1;
      for (const Axis& axis : axes_)
        for (int64_t unrolled = 1; unrolled <= most_unrolled; unrolled *= 2)
          if (term.coefficient == axis.stride * unrolled && std::ranges::count(dense_strides_, axis.stride) == 0)
            return true;
      return false;
    });
  }

  bool is_indexed_like(const Use& other) const {
    return std::ranges::find_first_of(offsets_, other.offsets_, [&](const Linear& ours, const Linear& theirs) {
             return ours.times(other.array_.item_size) == theirs.times(array_.item_size);
           }) != offsets_.end();
  }

  bool is_ordered_like(const Use& other) const {
    return std::ranges::equal(axes_, other.axes_, [&](const Axis& ours, const Axis& theirs) {
      return ours.stride * other.array_.item_size == theirs.stride * array_.item_size;
    });
  }

  const Argument& array_;
  const Shape& shape_;
  int64_t dense_bytes_;
  std::vector<Axis> axes_;  // those longer than 1
  std::vector<int64_t> dense_strides_;
  std::vector<Linear> offsets_;
  plan::Range touched_ = {plan::unbounded, -plan::unbounded};
  facts::SourceLine line_;
};

}  // namespace

void check_strides(const LaunchRecord& launch) {
  const facts::Passed* passed = launch.call.passed;
  if (!passed || !launch.checked || !checks().calls || std::ranges::none_of(passed->arguments, is_view)) return;
  Judged& judged = forever<Judged>();
  if (const std::lock_guard lock(judged.mutex);
      !judged.launches.emplace(&launch.kernel->name, launch.call.stack, passed).second)
    return;

  const plan::Footprint footprint = plan::footprint_of(formulas_of(launch), inputs_of(launch));
  std::vector<Use> uses;
  for (uint32_t index = 0; index < std::min(passed->arguments.size(), launch.parameters().size()); index++)
    uses.emplace_back(launch, footprint, index);
  facts::Binding binding;
  for (uint32_t index = 0; index < uses.size(); index++)
    if (uses[index].contradicts_strides(uses)) binding.stride_conflicts.push_back({index, uses[index].line()});
  if (binding.stride_conflicts.empty()) return;
  binding.launch = launch.as_fact();
  binding.slots.resize(launch.parameters().size());
  facts::send({facts::new_id(), std::move(binding)});
}

}  // namespace cuwhy::checker
