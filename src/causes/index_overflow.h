// Whether a thread's index goes wrong only because it is computed in 32 bits.
#pragma once

#include "causes/indexed_launch.h"

namespace cuwhy::causes {

// Computes the access's address for the first thread that failed, as the kernel does and again with wide integers.
std::optional<Verdict> index_overflow_in(const IndexedLaunch& launch, size_t access, plan::Range bytes,
                                         const facts::Threads& threads);

// The remedy, however the overflow was found.
inline constexpr const char* widen_the_index =
    "cast one operand to size_t or long long before the arithmetic, and keep the result in that type";

}  // namespace cuwhy::causes
