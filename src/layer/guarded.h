#pragma once

#include "layer/hook.h"

namespace cuwhy::layer {

// For an entry point that is not the driver's. After an exception it gives zero.
template <class Work, class... Args>
auto guarded(Work work, Args... args) {
  try {
    return work(args...);
  } catch (const std::exception& error) {
    report_exception(error);
    return decltype(work(args...))();
  }
}

}  // namespace cuwhy::layer
