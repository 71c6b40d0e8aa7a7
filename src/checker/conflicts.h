// What the records of races, unset values, barriers and masks say beyond those of a bad address.
#pragma once

#include "facts/facts.h"
#include "gpu/abi.h"
#include "gpu/lower.h"

namespace cuwhy::checker {

gpu::Failure failure_of(const gpu::Record& record);

// The place of the index-th of `size`, x first.
facts::Dim3 coordinates(uint64_t index, const facts::Dim3& size);

// For a record whose access went ahead. `fault` already has its site and launch. False if it cannot be told yet.
bool describe_conflict(facts::AccessFault& fault, const gpu::Record& record, const gpu::Lowered& lowered,
                       uint32_t site);

}  // namespace cuwhy::checker
