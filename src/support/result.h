#pragma once

#include <string>
#include <tl/expected.hpp>

namespace cuwhy {

// A value, or a sentence for the user that says why there is none.
template <class T>
using Result = tl::expected<T, std::string>;

inline tl::unexpected<std::string> failure(std::string why) { return tl::unexpected(std::move(why)); }

}  // namespace cuwhy
