#pragma once

#include "cpu/driver/driver.h"
#include "cpu/engine/texture.h"

namespace cuwhy::cpu {

struct Array {
  CUDA_ARRAY3D_DESCRIPTOR descriptor{};
  TexelFormat format;
  Image image;
  Context* context = nullptr;
};

struct MipmappedArray {
  std::vector<CUarray> levels;
};

using Arrays = Handles<Array, CUarray>;
using MipmappedArrays = Handles<MipmappedArray, CUmipmappedArray>;

TexelFormat texel_format(CUarray_format format, unsigned channels);

}  // namespace cuwhy::cpu
