#include "layer/runtime_textures.h"

#include <driver_types.h>
#include <fmt/format.h>

#include "checker/texture_faults.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::report_refused_texture;
using checker::TextureData;
using Format = cudaChannelFormatDesc;

struct Description {
  std::optional<TextureData> data;
  const Format* format = nullptr;
};

uint64_t bytes_of(const Format* format) { return format ? (format->x + format->y + format->z + format->w) / 8 : 0; }

Description plane(uint64_t address, const Format* format, uint64_t width, uint64_t height, uint64_t pitch) {
  return {TextureData{CU_RESOURCE_TYPE_PITCH2D, address, bytes_of(format), width * bytes_of(format), height, pitch},
          format};
}

Description read(const cudaResourceDesc* resource) {
  if (!resource) return {};
  const auto& line = resource->res.linear;
  const auto& rows = resource->res.pitch2D;
  if (resource->resType == cudaResourceTypePitch2D)
    return plane(word(rows.devPtr), &rows.desc, rows.width, rows.height, rows.pitchInBytes);
  if (resource->resType != cudaResourceTypeLinear)
    return {TextureData{CU_RESOURCE_TYPE_ARRAY, word(resource->res.array.array)}};
  return {TextureData{CU_RESOURCE_TYPE_LINEAR, word(line.devPtr), bytes_of(&line.desc), line.sizeInBytes}, &line.desc};
}

Description read(std::string_view name, std::span<const uint64_t> w) {
  const auto format = [&](int index) { return reinterpret_cast<const Format*>(w[index]); };
  if (name.ends_with("Object")) return read(reinterpret_cast<const cudaResourceDesc*>(w[1]));
  if (name == "cudaBindTexture") return {TextureData{CU_RESOURCE_TYPE_LINEAR, w[2]}, format(3)};
  if (name == "cudaBindTexture2D") return plane(w[2], format(3), w[4], w[5], w[6]);
  if (name == "cudaBindTextureToArray") return {TextureData{CU_RESOURCE_TYPE_ARRAY, w[1]}, format(2)};
  return {std::nullopt, format(1)};
}

void report_format(const Format& format) {
  report_refused_texture(
      fmt::format("is given a format that it cannot take, with channels of {}, {}, {} and {} bits", format.x, format.y,
                  format.z, format.w),
      format.z != 0 && format.w == 0 ? "a texel has 1, 2 or 4 channels: pad it to 4, as float4 or uchar4"
      : format.x == 0 || format.x == 64
          ? "use cudaCreateChannelDesc<T>() for a T with 1, 2 or 4 channels of 8, 16 or 32 bits; fetch a double as int2"
          : "give the data and the texture the same format, with 1, 2 or 4 equal channels");
}

}  // namespace

void note_refused_texture(std::string_view function, std::span<const uint64_t> arguments, int status) {
  const auto [data, format] = read(function, arguments);
  switch (status) {
    case cudaErrorInvalidFilterSetting:
      return report_refused_texture("asks for linear filtering of integers",
                                    "use cudaFilterModePoint; or hold floats; or, for 8 or 16 bits, read them as "
                                    "floats with cudaReadModeNormalizedFloat");
    case cudaErrorInvalidNormSetting:
      return report_refused_texture("asks for cudaReadModeNormalizedFloat, which is for integers of 8 or 16 bits",
                                    "use cudaReadModeElementType");
    case cudaErrorInvalidChannelDescriptor:
      if (format) return report_format(*format);
      [[fallthrough]];
    case cudaErrorInvalidValue:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorContextIsDestroyed:
      if (data) checker::explain_refused_data(*data);
  }
}

}  // namespace cuwhy::layer
