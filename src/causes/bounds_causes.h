// Why an access goes where it should not. A cause is given only where the numbers fit it exactly.
#pragma once

#include "causes/places.h"

namespace cuwhy::causes {

// Gives the finding its cause if one is known, and the help for it. An overrun always gets a help, and perhaps a map
// and a remark on what hides it on a bare GPU.
void explain_access(Places& places, const std::vector<facts::Fact>& facts, const facts::AccessFault& fault,
                    report::Finding& finding);

}  // namespace cuwhy::causes
