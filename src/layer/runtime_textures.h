// Reads the arguments of a texture, a surface or a CUDA array that the runtime has refused without asking the driver.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace cuwhy::layer {

void note_refused_texture(std::string_view function, std::span<const uint64_t> arguments, int status);

}  // namespace cuwhy::layer
