// Arrays, textures and surfaces.
#include <algorithm>

#include "cudart/runtime.h"

namespace cuwhy::cudart {
namespace {

struct Format {
  CUarray_format format;
  cudaChannelFormatKind kind;
  int bits;
};

constexpr auto formats = std::to_array<Format>({
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
});

cudaChannelFormatDesc channels_of(CUarray_format format, unsigned count) {
  const auto* const known = std::ranges::find(formats, format, &Format::format);
  require(known != formats.end(), cudaErrorInvalidChannelDescriptor);
  const auto bits = [&](unsigned channel) { return channel < count ? known->bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), known->kind};
}

CUDA_ARRAY3D_DESCRIPTOR shape_for(const cudaChannelFormatDesc* channels, cudaExtent size, unsigned flags) {
  CUDA_ARRAY3D_DESCRIPTOR shape{.Width = size.width, .Height = size.height, .Depth = size.depth, .Flags = flags};
  set_format(deref(channels), shape.Format, shape.NumChannels);
  return shape;
}

CUDA_ARRAY3D_DESCRIPTOR shape_of(const void* array) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CU(cuArray3DGetDescriptor, &shape, array);
  return shape;
}

CUDA_RESOURCE_DESC translated(const cudaResourceDesc& resource) {
  CUDA_RESOURCE_DESC to{.resType = as<CUresourcetype>(resource.resType), .res = {.reserved = {}}};
  const auto& from = resource.res;
  if (resource.resType == cudaResourceTypeLinear) {
    to.res.linear = {.devPtr = as<CUdeviceptr>(from.linear.devPtr), .sizeInBytes = from.linear.sizeInBytes};
    set_format(from.linear.desc, to.res.linear.format, to.res.linear.numChannels);
  } else if (resource.resType == cudaResourceTypePitch2D) {
    to.res.pitch2D = {as<CUdeviceptr>(from.pitch2D.devPtr),
                      {},
                      0,
                      from.pitch2D.width,
                      from.pitch2D.height,
                      from.pitch2D.pitchInBytes};
    set_format(from.pitch2D.desc, to.res.pitch2D.format, to.res.pitch2D.numChannels);
  } else {
    to.res.array.hArray = as<CUarray>(from.array.array);
  }
  return to;
}

cudaResourceDesc translated(const CUDA_RESOURCE_DESC& resource) {
  cudaResourceDesc to{.resType = as<cudaResourceType>(resource.resType)};
  const auto& plane = resource.res.pitch2D;
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& line = resource.res.linear;
    to.res.linear = {as<void*>(line.devPtr), channels_of(line.format, line.numChannels), line.sizeInBytes};
  } else if (resource.resType == CU_RESOURCE_TYPE_PITCH2D) {
    to.res.pitch2D = {as<void*>(plane.devPtr), channels_of(plane.format, plane.numChannels), plane.width, plane.height,
                      plane.pitchInBytes};
  } else {
    to.res.array.array = as<cudaArray_t>(resource.res.array.hArray);
  }
  return to;
}

cudaChannelFormatDesc channels_of(const CUDA_RESOURCE_DESC& resource) {
  if (resource.resType >= CU_RESOURCE_TYPE_LINEAR)
    return channels_of(resource.res.linear.format, resource.res.linear.numChannels);
  CUarray array = resource.res.array.hArray;
  if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
    CU(cuMipmappedArrayGetLevel, &array, resource.res.mipmap.hMipmappedArray, 0);
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(array);
  return channels_of(shape.Format, shape.NumChannels);
}

}  // namespace

void set_format(const cudaChannelFormatDesc& channels, CUarray_format& format, unsigned& count) {
  if (channels.f > cudaChannelFormatKindNone)
    throw Failure{refuse("cudaChannelFormatKind of packed or normalised texels")};
  const auto* const known =
      std::ranges::find_if(formats, [&](const Format& f) { return f.kind == channels.f && f.bits == channels.x; });
  require(known != formats.end(), cudaErrorInvalidChannelDescriptor);
  format = known->format;
  count = channels.y == 0 ? 1 : channels.z == 0 ? 2 : 4;
  const cudaChannelFormatDesc even = channels_of(format, count);
  require(even.y == channels.y && even.z == channels.z && even.w == channels.w, cudaErrorInvalidChannelDescriptor);
}

CUDA_TEXTURE_DESC translated(const cudaTextureDesc& from, const cudaChannelFormatDesc& channels) {
  const bool integers = channels.f != cudaChannelFormatKindFloat;
  const bool as_integers = integers && from.readMode == cudaReadModeElementType;
  require(!as_integers || from.filterMode == cudaFilterModePoint, cudaErrorInvalidFilterSetting);
  require(as_integers || !integers || channels.x < 32, cudaErrorInvalidNormSetting);
  CUDA_TEXTURE_DESC to{.filterMode = as<CUfilter_mode>(from.filterMode),
                       .flags = (as_integers ? CU_TRSF_READ_AS_INTEGER : 0U) |
                                (from.normalizedCoords != 0 ? CU_TRSF_NORMALIZED_COORDINATES : 0U) |
                                (from.sRGB != 0 ? CU_TRSF_SRGB : 0U),
                       .maxAnisotropy = from.maxAnisotropy,
                       .mipmapFilterMode = as<CUfilter_mode>(from.mipmapFilterMode),
                       .mipmapLevelBias = from.mipmapLevelBias,
                       .minMipmapLevelClamp = from.minMipmapLevelClamp,
                       .maxMipmapLevelClamp = from.maxMipmapLevelClamp};
  std::ranges::transform(from.addressMode, to.addressMode, as<CUaddress_mode, cudaTextureAddressMode>);
  std::ranges::copy(from.borderColor, to.borderColor);
  return to;
}

size_t element_size(cudaArray_const_t array) {
  if (array == nullptr) return 1;
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(array);
  return channels_of(shape.Format, 1).x / 8 * shape.NumChannels;
}

CUWHY_EXPORT cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

namespace api {

void cudaMallocArray(cudaArray_t* made, const cudaChannelFormatDesc* channels, size_t width, size_t height,
                     unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_for(channels, {width, height, 0}, flags);
  CU(cuArray3DCreate, made, &shape);
}

void cudaMalloc3DArray(cudaArray_t* made, const cudaChannelFormatDesc* channels, cudaExtent size, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_for(channels, size, flags);
  CU(cuArray3DCreate, made, &shape);
}

void cudaMallocMipmappedArray(cudaMipmappedArray_t* made, const cudaChannelFormatDesc* channels, cudaExtent size,
                              unsigned levels, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_for(channels, size, flags);
  CU(cuMipmappedArrayCreate, made, &shape, levels);
}

void cudaFreeArray(cudaArray_t array) {
  if (array != nullptr) CU(cuArrayDestroy, array);
}

void cudaFreeMipmappedArray(cudaMipmappedArray_t array) {
  if (array != nullptr) CU(cuMipmappedArrayDestroy, array);
}

void cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(array);
  deref(channels) = channels_of(shape.Format, shape.NumChannels);
}

void cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* size, unsigned* flags, cudaArray_t array) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(array);
  if (channels != nullptr) *channels = channels_of(shape.Format, shape.NumChannels);
  if (size != nullptr) *size = {shape.Width, shape.Height, shape.Depth};
  if (flags != nullptr) *flags = shape.Flags;
}

void cudaCreateTextureObject(cudaTextureObject_t* made, const cudaResourceDesc* resource,
                             const cudaTextureDesc* sampling, const cudaResourceViewDesc* view) {
  const CUDA_RESOURCE_DESC source = translated(deref(resource));
  const CUDA_TEXTURE_DESC rules = cudart::translated(deref(sampling), channels_of(source));
  CU(cuTexObjectCreate, made, &source, &rules, view);
}

void cudaCreateSurfaceObject(cudaSurfaceObject_t* made, const cudaResourceDesc* resource) {
  const CUDA_RESOURCE_DESC source = translated(deref(resource));
  CU(cuSurfObjectCreate, made, &source);
}

void cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t texture) {
  CUDA_RESOURCE_DESC source{};
  CU(cuTexObjectGetResourceDesc, &source, texture);
  deref(resource) = translated(source);
}

void cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t surface) {
  CUDA_RESOURCE_DESC source{};
  CU(cuSurfObjectGetResourceDesc, &source, surface);
  deref(resource) = translated(source);
}

}  // namespace api
}  // namespace cuwhy::cudart
