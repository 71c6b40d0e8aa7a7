// Programs ask NVRTC and nvJitLink for machine code, which holds no PTX unless it is made with line information.
#pragma once

#include <string_view>

#include "image/elf.h"

namespace cuwhy::layer {

// If this newly loaded library is one of the two, makes it add that option.
void hook_if_compiler(std::string_view path, const image::Elf& file, uintptr_t bias);

}  // namespace cuwhy::layer
