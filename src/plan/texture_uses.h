// The textures and surfaces that a kernel takes from its arguments or from its module, and how it reads them.
#pragma once

#include <string>

#include "plan/code.h"

namespace cuwhy::plan {

struct TextureUse {
  std::string reference;  // its symbol; empty for an object in an argument
  uint32_t parameter = 0, offset = 0;
  bool is_surface = false;
  bool as_floats = false, as_integers = false;  // what its fetches return
  bool in_one_dimension = false;                // some fetch is
  bool is_needed = false;                       // the kernel stores nothing without using it first
};

// Those of the kernel's own body.
std::vector<TextureUse> texture_uses(const ptx::Module& module, const ptx::Function& kernel);

}  // namespace cuwhy::plan
