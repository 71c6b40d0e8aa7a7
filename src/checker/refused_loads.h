// Says why the driver refuses PTX text, at the call that loads it.
#pragma once

#include <functional>
#include <string_view>

#include "image/jit_options.h"

namespace cuwhy::checker {

class Image;

struct Load {
  const void* image = nullptr;  // in memory, with no size; or
  const char* path = nullptr;   // in a file; or
  std::string_view unit;        // given to the linker
  image::JitOptions options;
};

// Makes the call, and reports `invalid-ptx` if it fails over PTX text.
CUresult load_and_explain(const Load& load, const std::function<CUresult()>& call);

// A library is compiled only when a kernel of it is asked for.
void explain_late_refusal(CUresult status, Image* image);

}  // namespace cuwhy::checker
