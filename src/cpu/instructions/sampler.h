// Reads a texture as the hardware does: addressing, conversion, and filtering with weights of 8 fractional bits.
#pragma once

#include "cpu/engine/texture.h"
#include "cpu/engine/warp.h"

namespace cuwhy::cpu {

// The bits of four channels: floats, or integers that are read as such.
using Texel = std::array<u32, 4>;

struct SamplePoint {
  u32 dimensions = 1;
  std::array<float, 3> position{};
  std::array<s32, 3> offset{};
  u64 layer = 0;
  bool cube = false;
};

class Sampler {
 public:
  Sampler(const Texture& texture, const AddressSpace& memory) : texture_(texture), memory_(memory) {}

  Texel sample(SamplePoint point, float level_of_detail) const;
  // One channel of the four texels that a bilinear sample would blend.
  Texel gather(SamplePoint point, u32 channel) const;
  // By integer coordinates.
  Texel fetch(const SamplePoint& point, std::array<s64, 3> index) const;

 private:
  struct Span {
    s64 first;
    float weight;  // of the texel after it
  };

  bool normalized_coordinates() const { return (texture_.sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0; }
  bool gives_floats() const;
  CUaddress_mode address_mode(const SamplePoint& point, u32 axis) const;
  Span span(const Image& image, const SamplePoint& point, u32 axis, bool linear) const;
  Texel texel(const Image& image, const SamplePoint& point, std::array<s64, 3> index) const;
  Texel convert(const char* bytes) const;
  Texel sample_level(const Image& image, const SamplePoint& point) const;

  const Texture& texture_;
  const AddressSpace& memory_;
};

// Where the byte `x` of that row and slice lies.
char* image_byte(const AddressSpace& memory, const Image& image, u64 x, u64 y, u64 z);

}  // namespace cuwhy::cpu
