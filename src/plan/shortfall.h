// Where a launch stops short of the bounds that its kernel tests for.
#pragma once

#include "plan/footprint.h"

namespace cuwhy::plan {

struct Shortfall {
  struct Axis {
    Variable variable = 0;  // the block's index, or the thread's where the guard leaves that out
    Guard guard;
  };
  uint32_t access = 0;  // a store
  std::vector<Axis> axes;
  std::vector<Guard> guards;     // the store's; if it has none, those of a load with the same index
  std::vector<Range> variables;  // of the smallest launch that would reach the bounds
  // Some of the array's bytes which that launch would write, and this one is proved not to.
  std::vector<int64_t> missed;
  bool is_certain = false;  // nothing but the guards decides whether the store runs
  // No one means such a grid: the bound is the array's end, and the count of blocks was rounded down, or else whole
  // blocks are idle along another axis.
  bool is_slip = false;
};

// An array's bytes, counted from a pointer into it, without the padding after a pitched array's last row.
template <class Array>
Range bytes_of(const Array& array, uint64_t pointer) {
  const auto first = static_cast<int64_t>(array.address - pointer);
  return {first, first + static_cast<int64_t>(array.size - (array.pitch - array.row_bytes)) - 1};
}

std::optional<Shortfall> find_shortfall(const Formulas& formulas, const Footprint& footprint, int32_t base,
                                        Range array);

// Whether two accesses with offsets take the same element of their arrays.
bool have_same_index(const Formulas& formulas, const Footprint& footprint, size_t one, size_t other);

// Whether the access touches any of these bytes. It needs an offset; "yes" holds only if it is complete.
Answer touches(const Formulas& formulas, const Footprint& footprint, size_t access, Range bytes);

// The distance between neighbouring elements: the shortest step of an access's offset.
int64_t element_bytes(const Linear& offset, uint32_t width);

}  // namespace cuwhy::plan
