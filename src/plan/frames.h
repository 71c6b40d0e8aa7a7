// nvcc merges a function's local arrays into one frame. Under -G, debug information says where each variable starts.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ptx/ir.h"

namespace cuwhy::plan {

// Variables' names by their offsets in a frame.
using FrameLayout = std::map<uint64_t, std::string>;

// By the frame's name, such as "__local_depot0". Empty without debug information.
using FrameLayouts = std::map<std::string_view, FrameLayout>;

FrameLayouts frame_layouts(const ptx::Module& module);

}  // namespace cuwhy::plan
