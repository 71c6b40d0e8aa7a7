#include "cpu/instructions/sampler.h"

#include <algorithm>
#include <cmath>

#include "cpu/instructions/floats.h"

namespace cuwhy::cpu {
namespace {

using Kind = TexelFormat::Kind;

s64 modulo(s64 value, s64 period) { return (value % period + period) % period; }

// Turns a direction into a face and a place on it.
void project_on_cube(SamplePoint& point) {
  const auto [x, y, z] = point.position;
  const u32 axis = std::fabs(z) >= std::max(std::fabs(x), std::fabs(y)) ? 2 : std::fabs(y) >= std::fabs(x) ? 1 : 0;
  const float major = point.position[axis];
  const u32 face = 2 * axis + (major < 0 ? 1 : 0);
  const float s = std::array{-z, z, x, x, x, -x}[face];
  const float t = std::array{-y, -y, z, -z, -y, -y}[face];
  point.position = {(s / std::fabs(major) + 1) / 2, (t / std::fabs(major) + 1) / 2, 0};
  point.layer = point.layer * 6 + face;
  point.dimensions = 2;
}

float from_srgb(float value) { return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F); }

void accumulate(std::array<double, 4>& sum, const Texel& texel, double weight) {
  for (u32 channel = 0; channel < 4; ++channel) sum[channel] += weight * std::bit_cast<float>(texel[channel]);
}

Texel to_texel(const std::array<double, 4>& sum) {
  Texel texel;
  std::ranges::transform(sum, texel.begin(),
                         [](double value) { return std::bit_cast<u32>(static_cast<float>(value)); });
  return texel;
}

}  // namespace

char* image_byte(const AddressSpace& memory, const Image& image, u64 x, u64 y, u64 z) {
  char* const byte = memory.translate(image.address + (z * image.size[1] + y) * image.pitch + x, readable);
  if (byte == nullptr) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
  return byte;
}

bool Sampler::gives_floats() const {
  const TexelFormat& format = texture_.format;
  return format.kind == Kind::floating || format.normalized ||
         (format.channel_bytes < 4 && (texture_.sampling.flags & CU_TRSF_READ_AS_INTEGER) == 0);
}

// Wrapping and mirroring need normalised coordinates.
CUaddress_mode Sampler::address_mode(const SamplePoint& point, u32 axis) const {
  if (texture_.resource.resType == CU_RESOURCE_TYPE_LINEAR) return CU_TR_ADDRESS_MODE_BORDER;
  const CUaddress_mode mode = texture_.sampling.addressMode[point.cube ? 0 : axis];
  return normalized_coordinates() || mode == CU_TR_ADDRESS_MODE_BORDER ? mode : CU_TR_ADDRESS_MODE_CLAMP;
}

Texel Sampler::convert(const char* bytes) const {
  const TexelFormat& format = texture_.format;
  const u32 spare_bits = 32 - 8 * format.channel_bytes;
  const bool as_floats = gives_floats();
  Texel texel{};
  for (u32 channel = 0; channel < format.channels; ++channel, bytes += format.channel_bytes) {
    u32 bits = spare_bits == 0    ? *reinterpret_cast<const u32*>(bytes)
               : spare_bits == 16 ? *reinterpret_cast<const u16*>(bytes)
                                  : static_cast<u8>(*bytes);
    if (format.kind == Kind::signed_integer) bits = static_cast<s32>(bits << spare_bits) >> spare_bits;
    if (format.kind == Kind::floating) {
      if (spare_bits != 0) bits = std::bit_cast<u32>(from_half(bits));
    } else if (as_floats) {
      const u32 largest = ~0U >> (spare_bits + (format.kind == Kind::signed_integer ? 1 : 0));
      const float fraction = std::max(-1.F, static_cast<float>(static_cast<s32>(bits)) / static_cast<float>(largest));
      const bool srgb = (texture_.sampling.flags & CU_TRSF_SRGB) != 0 && channel < 3;
      bits = std::bit_cast<u32>(srgb ? from_srgb(fraction) : fraction);
    }
    texel[channel] = bits;
  }
  return texel;
}

Texel Sampler::texel(const Image& image, const SamplePoint& point, std::array<s64, 3> index) const {
#pragma GCC unroll 3
  for (u32 axis = 0; axis < 3; ++axis) {
    const auto size = static_cast<s64>(image.size[axis]);
    s64& at = index[axis];
    if (axis >= point.dimensions || (at >= 0 && at < size)) continue;
    switch (address_mode(point, axis)) {
      case CU_TR_ADDRESS_MODE_WRAP: at = modulo(at, size); break;
      case CU_TR_ADDRESS_MODE_MIRROR: at = std::min(modulo(at, 2 * size), modulo(-1 - at, 2 * size)); break;
      case CU_TR_ADDRESS_MODE_CLAMP: at = at < 0 ? 0 : size - 1; break;
      default: {
        Texel border{};
        std::memcpy(border.data(), texture_.sampling.borderColor, texture_.format.channels * sizeof(u32));
        return border;
      }
    }
  }
  const u64 slice = point.dimensions == 3 ? index[2] : std::min(point.layer, image.size[2] - 1);
  return convert(image_byte(memory_, image, index[0] * texture_.format.bytes(), index[1], slice));
}

Sampler::Span Sampler::span(const Image& image, const SamplePoint& point, u32 axis, bool linear) const {
  double position = std::isnan(point.position[axis]) ? 0 : point.position[axis];
  if (normalized_coordinates() || point.cube) position *= static_cast<double>(image.size[axis]);
  position = std::clamp(position, -0x1p40, 0x1p40) + point.offset[axis];
  if (!linear) return {static_cast<s64>(std::floor(position)), 0};
  const auto fixed = static_cast<s64>(std::floor((position - 0.5) * 256 + 0.5));
  return {fixed >> 8, static_cast<float>(fixed & 255) / 256};
}

Texel Sampler::sample_level(const Image& image, const SamplePoint& point) const {
  const bool linear = texture_.sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && gives_floats();
  std::array<Span, 3> spans{};
#pragma GCC unroll 3
  for (u32 axis = 0; axis < 3; ++axis)
    if (axis < point.dimensions) spans[axis] = span(image, point, axis, linear);
  if (!linear) return texel(image, point, {spans[0].first, spans[1].first, spans[2].first});

  std::array<double, 4> sum{};
  for (u32 corner = 0; corner < 1U << point.dimensions; ++corner) {
    std::array<s64, 3> index{};
    double weight = 1;
    for (u32 axis = 0; axis < point.dimensions; ++axis) {
      const u32 step = corner >> axis & 1;
      index[axis] = spans[axis].first + step;
      weight *= step != 0 ? spans[axis].weight : 1 - spans[axis].weight;
    }
    if (weight != 0) accumulate(sum, texel(image, point, index), weight);
  }
  return to_texel(sum);
}

[[gnu::flatten]] Texel Sampler::sample(SamplePoint point, float level_of_detail) const {
  // The hardware samples a line as a plane at y = 0, so half of a filtered value can be the border's.
  if (point.dimensions == 1 && address_mode(point, 1) == CU_TR_ADDRESS_MODE_BORDER &&
      texture_.resource.resType != CU_RESOURCE_TYPE_LINEAR)
    point.dimensions = 2;
  if (point.cube) project_on_cube(point);
  const std::vector<Image>& levels = texture_.levels;
  if (levels.size() == 1) return sample_level(levels[0], point);

  const CUDA_TEXTURE_DESC& sampling = texture_.sampling;
  const float wanted = std::fmin(std::fmax(level_of_detail + sampling.mipmapLevelBias, sampling.minMipmapLevelClamp),
                                 sampling.maxMipmapLevelClamp);
  const float level = std::fmin(std::fmax(wanted, 0.F), static_cast<float>(levels.size() - 1));
  if (sampling.mipmapFilterMode != CU_TR_FILTER_MODE_LINEAR || !gives_floats())
    return sample_level(levels[std::lround(level)], point);
  const auto fixed = static_cast<u32>(level * 256);
  const double weight = (fixed & 255) / 256.0;
  std::array<double, 4> sum{};
  accumulate(sum, sample_level(levels[fixed >> 8], point), 1 - weight);
  if (weight != 0) accumulate(sum, sample_level(levels[(fixed >> 8) + 1], point), weight);
  return to_texel(sum);
}

Texel Sampler::gather(SamplePoint point, u32 channel) const {
  if (point.cube) project_on_cube(point);
  const Image& image = texture_.levels[0];
  const s64 x = span(image, point, 0, true).first;
  const s64 y = span(image, point, 1, true).first;
  const auto at = [&](s64 column, s64 row) { return texel(image, point, {column, row, 0})[channel]; };
  return {at(x, y + 1), at(x + 1, y + 1), at(x + 1, y), at(x, y)};
}

[[gnu::flatten]] Texel Sampler::fetch(const SamplePoint& point, std::array<s64, 3> index) const {
  for (u32 axis = 0; axis < point.dimensions; ++axis) index[axis] += point.offset[axis];
  return texel(texture_.levels[0], point, index);
}

}  // namespace cuwhy::cpu
