// A launch with its kernel's formulas evaluated: the evidence for causes that lie in guards and indices.
#pragma once

#include "causes/places.h"
#include "plan/shortfall.h"

namespace cuwhy::causes {

struct IndexedLaunch {
  IndexedLaunch(Places& places, const facts::Launch& launch, const facts::Indexing& fact);

  Places& places;
  const facts::Launch& launch;
  const facts::Indexing& fact;
  plan::Formulas formulas;
  plan::LaunchInputs inputs;
  plan::Footprint footprint;

  // -1 if the formulas do not have it.
  int32_t base_of(const std::optional<facts::Parameter>& parameter, const facts::Array& array) const;
  plan::Range bytes_of(int32_t base, const facts::Array& array) const;

  // "the guard at app.cu:12"
  std::string guard_phrase(const plan::Guard& guard) const;
  // The variable that the kernel sets to just this index of the thread's; else "x", "threadIdx.x" or "blockIdx.x".
  std::string name_of(const plan::Linear& coordinate) const;
  // The parameter that holds this number; empty if there is none, or it has no name.
  std::string name_of(int64_t value, const std::optional<plan::Formulas::Argument>& preferred = {}) const;
  // "`width` (200)", or "200"
  std::string number_phrase(int64_t value, const std::optional<plan::Formulas::Argument>& preferred = {}) const;
};

// Null for an id of 0, or if the fact was lost.
const facts::Indexing* find_indexing(const std::vector<facts::Fact>& facts, uint64_t id);

// One of the axes along which an access walks its array.
struct Dimension {
  plan::Linear coordinate;         // a thread's index over the grid, in its block, or its block's
  int64_t stride = 0;              // in bytes
  int64_t extent = 0;              // what the array has room for
  int64_t launched = 0, step = 1;  // how many values the launch gives it, which must be a multiple of `step`
  std::optional<plan::Guard> guard;

  int axis() const { return coordinate.terms[0].variable % 3; }
  int64_t limit() const { return guard->room.constant + 1; }
  int64_t reach() const { return guard ? std::min(limit(), launched) : launched; }
  int64_t steps_for(int64_t count) const { return (count + step - 1) / step; }
  bool is_launched_for(int64_t count) const { return count <= launched && launched - count <= step; }
  bool is_bounded_by(const plan::Guard& other) const { return other.room.plus(coordinate).is_constant(); }
};

// An array as one access sees it.
struct ArrayUse {
  const IndexedLaunch& launch;
  const facts::Array& array;
  plan::Range bytes;  // counted from the base
  size_t index;       // of an access with an offset

  const plan::Formulas::Access& listed() const { return launch.formulas.accesses[index]; }
  const plan::Footprint::Access& access() const { return launch.footprint.accesses[index]; }

  // By stride. None unless the strides divide each other and the array's size.
  std::vector<Dimension> dimensions(std::span<const plan::Guard> guards) const;
  plan::Answer can_overrun(const std::vector<plan::Linear>& rooms, std::span<const plan::Range> variables) const;
};

struct Verdict {
  const char* kind;  // null if only the help is known
  std::string message, help;

  void put_into(report::Finding& finding) &&;
};

}  // namespace cuwhy::causes
