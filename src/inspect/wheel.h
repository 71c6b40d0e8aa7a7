#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace cuwhy::inspect {

inline bool is_zip(std::string_view head) { return head.starts_with("PK\3\4"); }

// Whether a file of this name and with these first bytes can hold device code.
bool may_hold_code(std::string_view name, std::string_view head);

// Visits each member of a wheel, or any zip file, that may hold code, or says why it cannot be unpacked. The bytes are
// mapped from a temporary file. Fails if the archive's directory is damaged.
Result<void> for_each_member(const MappedFile& wheel,
                             const std::function<void(std::string_view name, Result<std::string_view> bytes)>& visit);

}  // namespace cuwhy::inspect
