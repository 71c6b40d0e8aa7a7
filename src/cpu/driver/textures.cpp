// Texture and surface objects, and the references that they replaced. A reference's handle is an object's, which each
// setting describes anew.
#include <algorithm>

#include "cpu/driver/arrays.h"
#include "cpu/driver/memory.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

void use_array(Texture& texture, CUarray handle) {
  const std::shared_ptr<Array> array = forever<Arrays>()[handle];
  texture.format = array->format;
  texture.levels.push_back(array->image);
}

void use_memory(Texture& texture, const Image& image) {
  require(image.address % device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT) == 0 && image.address != 0);
  texture.levels.push_back(image);
}

// Finds the format and the levels from the resource.
void bind(Texture& texture) {
  const auto& resource = texture.resource.res;
  texture.levels.clear();
  switch (texture.resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY: return use_array(texture, resource.array.hArray);
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      for (CUarray level : forever<MipmappedArrays>()[resource.mipmap.hMipmappedArray]->levels)
        use_array(texture, level);
      return;
    case CU_RESOURCE_TYPE_LINEAR:
      texture.format = texel_format(resource.linear.format, resource.linear.numChannels);
      return use_memory(texture,
                        {resource.linear.devPtr, {resource.linear.sizeInBytes / texture.format.bytes(), 1, 1}});
    case CU_RESOURCE_TYPE_PITCH2D: {
      const auto& plane = resource.pitch2D;
      texture.format = texel_format(plane.format, plane.numChannels);
      require(plane.pitchInBytes % device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT) == 0);
      require(plane.width != 0 && plane.height != 0 && plane.width <= plane.pitchInBytes / texture.format.bytes());
      return use_memory(texture, {plane.devPtr, {plane.width, plane.height, 1}, plane.pitchInBytes});
    }
    default: throw Failure{CUDA_ERROR_INVALID_VALUE};
  }
}

Texture find_texture(uint64_t handle) {
  driver();
  return deref(forever<Textures>().find(handle).get());
}

template <class Reference>
Texture find_reference(Reference reference) {
  return find_texture(reinterpret_cast<uint64_t>(reference));
}

template <class Reference, class Change>
void change(Reference reference, Change apply) {
  synchronize(*current_context());  // queued kernels keep the old binding
  Texture texture = find_reference(reference);
  apply(texture);
  forever<Textures>().replace(reinterpret_cast<uint64_t>(reference), texture);
}

template <class Reference>
void bind_reference(Reference reference, const CUDA_RESOURCE_DESC& resource) {
  change(reference, [&](Texture& texture) {
    texture.resource = resource;
    bind(texture);
  });
}

CUDA_RESOURCE_DESC array_resource(CUarray array) { return {CU_RESOURCE_TYPE_ARRAY, {.array = {array}}}; }

// Kernels that are already queued may still use it.
void destroy_object(uint64_t handle) {
  struct Doomed : std::deque<std::pair<uint64_t, std::vector<Mark>>> {};
  auto& doomed = forever<Doomed>();
  doomed.emplace_back(handle, queued_work(*current_context()));
  for (; !doomed.empty() && std::ranges::all_of(doomed.front().second, &Mark::reached); doomed.pop_front())
    forever<Textures>().remove(doomed.front().first);
}

}  // namespace

namespace api {

void cuTexObjectCreate(CUtexObject* made, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC* sampling,
                       const CUDA_RESOURCE_VIEW_DESC* view) {
  current_context();
  if (view != nullptr && view->format != CU_RES_VIEW_FORMAT_NONE) unsupported("resource views of textures");
  Texture texture{.resource = deref(resource), .sampling = deref(sampling)};
  bind(texture);
  deref(made) = forever<Textures>().add(texture);
}

void cuTexObjectDestroy(CUtexObject handle) { destroy_object(handle); }

void cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUtexObject handle) {
  deref(resource) = find_texture(handle).resource;
}

void cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC* sampling, CUtexObject handle) {
  deref(sampling) = find_texture(handle).sampling;
}

void cuSurfObjectCreate(CUsurfObject* made, const CUDA_RESOURCE_DESC* resource) {
  current_context();
  require(deref(resource).resType == CU_RESOURCE_TYPE_ARRAY);
  Texture surface{.resource = *resource};
  bind(surface);
  deref(made) = forever<Textures>().add(surface);
}

void cuSurfObjectDestroy(CUsurfObject handle) { destroy_object(handle); }

void cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC* resource, CUsurfObject handle) {
  deref(resource) = find_texture(handle).resource;
}

void cuTexRefSetArray(CUtexref reference, CUarray array, unsigned) { bind_reference(reference, array_resource(array)); }

void cuSurfRefSetArray(CUsurfref reference, CUarray array, unsigned) {
  bind_reference(reference, array_resource(array));
}

void cuTexRefSetMipmappedArray(CUtexref reference, CUmipmappedArray array, unsigned) {
  bind_reference(reference, {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY, {.mipmap = {array}}});
}

void cuTexRefSetAddress_v2(size_t* offset, CUtexref reference, CUdeviceptr address, size_t size) {
  if (address == 0) return change(reference, [](Texture& texture) { texture.levels.clear(); });
  const uint64_t skipped = address % device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
  const Texture texture = find_reference(reference);
  bind_reference(reference,
                 {CU_RESOURCE_TYPE_LINEAR,
                  {.linear = {address - skipped, texture.declared_format, texture.declared_channels, size + skipped}}});
  set_if_wanted(offset, skipped);
}

void cuTexRefSetAddress2D_v3(CUtexref reference, const CUDA_ARRAY_DESCRIPTOR* shape, CUdeviceptr address,
                             size_t pitch) {
  bind_reference(reference,
                 {CU_RESOURCE_TYPE_PITCH2D,
                  {.pitch2D = {address, deref(shape).Format, shape->NumChannels, shape->Width, shape->Height, pitch}}});
}

void cuTexRefSetFormat(CUtexref reference, CUarray_format format, int channels) {
  change(reference, [&](Texture& texture) {
    texel_format(format, channels);
    texture.declared_format = format;
    texture.declared_channels = channels;
    if (texture.resource.resType != CU_RESOURCE_TYPE_LINEAR) return;
    texture.resource.res.linear.format = format;
    texture.resource.res.linear.numChannels = channels;
    bind(texture);
  });
}

void cuTexRefSetAddressMode(CUtexref reference, int axis, CUaddress_mode mode) {
  require(axis >= 0 && axis < 3);
  change(reference, [&](Texture& texture) { texture.sampling.addressMode[axis] = mode; });
}

void cuTexRefSetFilterMode(CUtexref reference, CUfilter_mode mode) {
  change(reference, [&](Texture& texture) { texture.sampling.filterMode = mode; });
}

void cuTexRefSetFlags(CUtexref reference, unsigned flags) {
  change(reference, [&](Texture& texture) { texture.sampling.flags = flags; });
}

void cuTexRefSetBorderColor(CUtexref reference, float* color) {
  change(reference, [&](Texture& texture) { std::copy_n(&deref(color), 4, texture.sampling.borderColor); });
}

void cuTexRefSetMipmapFilterMode(CUtexref reference, CUfilter_mode mode) {
  change(reference, [&](Texture& texture) { texture.sampling.mipmapFilterMode = mode; });
}

void cuTexRefSetMipmapLevelBias(CUtexref reference, float bias) {
  change(reference, [&](Texture& texture) { texture.sampling.mipmapLevelBias = bias; });
}

void cuTexRefSetMipmapLevelClamp(CUtexref reference, float lowest, float highest) {
  change(reference, [&](Texture& texture) {
    texture.sampling.minMipmapLevelClamp = lowest;
    texture.sampling.maxMipmapLevelClamp = highest;
  });
}

void cuTexRefSetMaxAnisotropy(CUtexref reference, unsigned ratio) {
  change(reference, [&](Texture& texture) { texture.sampling.maxAnisotropy = ratio; });
}

void cuTexRefGetArray(CUarray* array, CUtexref reference) {
  const CUDA_RESOURCE_DESC resource = find_reference(reference).resource;
  require(resource.resType == CU_RESOURCE_TYPE_ARRAY && resource.res.array.hArray != nullptr);
  deref(array) = resource.res.array.hArray;
}

void cuTexRefGetAddress_v2(CUdeviceptr* address, CUtexref reference) {
  const Texture texture = find_reference(reference);
  require(texture.resource.resType >= CU_RESOURCE_TYPE_LINEAR && !texture.levels.empty());
  deref(address) = texture.levels[0].address;
}

void cuTexRefGetFormat(CUarray_format* format, int* channels, CUtexref reference) {
  set_if_wanted(format, find_reference(reference).declared_format);
  set_if_wanted(channels, find_reference(reference).declared_channels);
}

void cuTexRefGetAddressMode(CUaddress_mode* mode, CUtexref reference, int axis) {
  require(axis >= 0 && axis < 3);
  deref(mode) = find_reference(reference).sampling.addressMode[axis];
}

void cuTexRefGetFilterMode(CUfilter_mode* mode, CUtexref reference) {
  deref(mode) = find_reference(reference).sampling.filterMode;
}

void cuTexRefGetFlags(unsigned* flags, CUtexref reference) { deref(flags) = find_reference(reference).sampling.flags; }

void cuParamSetTexRef(CUfunction, int, CUtexref reference) { find_reference(reference); }

}  // namespace api
}  // namespace cuwhy::cpu
