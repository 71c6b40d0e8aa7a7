#pragma once

#include <string_view>

namespace cuwhy::image {

// This process's memory from `address` up to where it stops being readable; empty if `address` is not. The driver's
// API passes images without a size, and a damaged one must not lead us out of mapped memory.
std::string_view readable_from(const void* address);

}  // namespace cuwhy::image
