#pragma once

#include "doctor/child.h"

namespace cuwhy::doctor {

// Says what NVIDIA's deviceQuery prints about this device, with keys such as "GPU 0/name".
void say_properties(const Child::Library& driver, int device, int device_count);

}  // namespace cuwhy::doctor
