#pragma once

#include <string>
#include <string_view>

#include "image/module.h"

namespace cuwhy::image {

// The first bytes of every fat binary: its magic number, its version, and the size of its header.
inline constexpr std::string_view kFatbinPrefix = {"\x50\xed\x55\xba\x01\x00\x10\x00", 8};

// No entry is unpacked to more than this.
inline constexpr uint64_t kLargestEntry = uint64_t{1} << 30;

inline bool starts_fatbin(std::string_view bytes) { return bytes.starts_with(kFatbinPrefix.substr(0, 4)); }

// The fat binary at the start of `bytes`.
Result<Module> parse_fatbin(std::string_view bytes);

// Whether the size that an entry claims is possible and within the limit. Nothing is unpacked.
Result<void> check_size(const Entry& entry);

// An entry's cubin or PTX text. The result points into the image, or into `buffer` if the entry was compressed.
Result<std::string_view> unpack(const Entry& entry, std::string& buffer);

}  // namespace cuwhy::image
