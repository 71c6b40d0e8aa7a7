#pragma once

#include <functional>
#include <string_view>

#include "image/module.h"

namespace cuwhy::image {

// Visits each PTX text in a file's bytes: a program, library, object, archive, fat binary, cubin, or PTX itself.
// `entry` is the text's own, or that of the cubin that it was found in; `text` lasts only for the call.
// On damage it goes on where it can, and then fails with the first cause.
Result<void> for_each_ptx(std::string_view file,
                          const std::function<void(const Entry& entry, std::string_view text)>& visit);

}  // namespace cuwhy::image
