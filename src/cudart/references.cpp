// CUDA 11's texture and surface references: variables of the host that stand for a module's own.
#define CUDA_ENABLE_DEPRECATED

#include <cstring>
#include <map>
#include <mutex>
#include <optional>

#include "cudart/runtime.h"
#include "support/forever.h"

namespace cuwhy::cudart {
namespace {

// The start of CUDA 11's `textureReference`.
struct Settings {
  int normalized;
  cudaTextureFilterMode filter;
  std::array<cudaTextureAddressMode, 3> addressing;
  std::array<int, 5> declared_channels;
  int srgb;
  unsigned anisotropy;
  cudaTextureFilterMode mipmap_filter;
  float level_bias, lowest_level, highest_level;

  bool operator==(const Settings&) const = default;
};

struct Binding {
  cudaChannelFormatDesc channels;
  size_t offset;
  Settings applied;
};

struct Reference {
  void** image;
  const char* name;
  cudaTextureReadMode read_mode;
  std::optional<Binding> binding;
};

struct References {
  std::mutex mutex;
  std::map<const void*, Reference> all;

  Reference& at(const void* variable, cudaError_t otherwise = cudaErrorInvalidTexture) {
    require(all.contains(variable), otherwise);
    return all.at(variable);
  }
};

CUtexref driver_handle(const Reference& reference) {
  CUtexref handle = nullptr;
  CU(cuModuleGetTexRef, &handle, module_of(reference.image), reference.name);
  return handle;
}

void apply(const Reference& reference, const Settings& settings, const cudaChannelFormatDesc& channels) {
  const CUDA_TEXTURE_DESC rules = translated({.filterMode = settings.filter,
                                              .readMode = reference.read_mode,
                                              .sRGB = settings.srgb,
                                              .normalizedCoords = settings.normalized},
                                             channels);
  CUtexref handle = driver_handle(reference);
  CU(cuTexRefSetFlags, handle, rules.flags);
  CU(cuTexRefSetFilterMode, handle, rules.filterMode);
  for (int axis = 0; axis < 3; ++axis) CU(cuTexRefSetAddressMode, handle, axis, settings.addressing[axis]);
  CU(cuTexRefSetMaxAnisotropy, handle, settings.anisotropy);
  CU(cuTexRefSetMipmapFilterMode, handle, settings.mipmap_filter);
  CU(cuTexRefSetMipmapLevelBias, handle, settings.level_bias);
  CU(cuTexRefSetMipmapLevelClamp, handle, settings.lowest_level, settings.highest_level);
}

// `attach` gives the reference its memory, and returns the offset that fetches must add.
template <class Attach>
void bind(const void* variable, const cudaChannelFormatDesc* channels, Attach attach) {
  auto& references = forever<References>();
  const std::lock_guard lock(references.mutex);
  Reference& reference = references.at(variable);
  const Settings settings = *static_cast<const Settings*>(variable);
  CUDA_ARRAY_DESCRIPTOR shape{};
  set_format(deref(channels), shape.Format, shape.NumChannels);
  apply(reference, settings, *channels);
  reference.binding = {*channels, attach(driver_handle(reference), shape), settings};
}

void remember(const void* variable, const Reference& reference) {
  const std::lock_guard lock(forever<References>().mutex);
  forever<References>().all.try_emplace(variable, reference);
}

// A reference is named by its own address.
const void* registered(const void* variable, cudaError_t otherwise) {
  const std::lock_guard lock(forever<References>().mutex);
  forever<References>().at(variable, otherwise);
  return variable;
}

}  // namespace

void update_texture_references() {
  const std::lock_guard lock(forever<References>().mutex);
  for (auto& [variable, reference] : forever<References>().all) {
    if (!reference.binding) continue;
    const Settings& settings = *static_cast<const Settings*>(variable);
    if (settings == reference.binding->applied) continue;
    apply(reference, settings, reference.binding->channels);
    reference.binding->applied = settings;
  }
}

void forget_references_of(void** image) {
  const std::lock_guard lock(forever<References>().mutex);
  std::erase_if(forever<References>().all, [&](const auto& entry) { return entry.second.image == image; });
}

namespace api {

void __cudaRegisterTexture_cuda11(void** image, const void* variable, const void**, const char* name, int,
                                  int read_mode) {
  remember(variable, {image, name, as<cudaTextureReadMode>(read_mode)});
}

void __cudaRegisterSurface_cuda11(void** image, const void* variable, const void**, const char* name) {
  remember(variable, {image, name});
}

void cudaGetTextureReference_cuda11(const void** found, const void* variable) {
  deref(found) = registered(variable, cudaErrorInvalidTexture);
}

void cudaGetSurfaceReference_cuda11(const void** found, const void* variable) {
  deref(found) = registered(variable, cudaErrorInvalidSurface);
}

void cudaBindTexture_cuda11(size_t* offset, const void* variable, const void* memory,
                            const cudaChannelFormatDesc* channels, size_t size) {
  bind(variable, channels, [&](CUtexref handle, const CUDA_ARRAY_DESCRIPTOR& shape) {
    size_t skipped = 0;
    CU(cuTexRefSetFormat, handle, shape.Format, shape.NumChannels);
    CU(cuTexRefSetAddress, &skipped, handle, memory, size);
    require(skipped == 0 || offset != nullptr);
    if (offset != nullptr) *offset = skipped;
    return skipped;
  });
}

void cudaBindTexture2D_cuda11(size_t* offset, const void* variable, const void* memory,
                              const cudaChannelFormatDesc* channels, size_t width, size_t height, size_t pitch) {
  bind(variable, channels, [&](CUtexref handle, CUDA_ARRAY_DESCRIPTOR shape) {
    int device = 0, alignment = 1;
    CU(cuCtxGetDevice, &device);
    CU(cuDeviceGetAttribute, &alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, device);
    const size_t skipped = as<CUdeviceptr>(memory) % alignment;
    require(skipped == 0 || offset != nullptr);
    shape.Width = width + skipped / (channels->x / 8 * shape.NumChannels);
    shape.Height = height;
    CU(cuTexRefSetAddress2D, handle, &shape, as<CUdeviceptr>(memory) - skipped, pitch);
    if (offset != nullptr) *offset = skipped;
    return skipped;
  });
}

void cudaBindTextureToArray_cuda11(const void* variable, cudaArray_const_t array,
                                   const cudaChannelFormatDesc* channels) {
  bind(variable, channels, [&](CUtexref handle, const CUDA_ARRAY_DESCRIPTOR&) -> size_t {
    CU(cuTexRefSetArray, handle, array, CU_TRSA_OVERRIDE_FORMAT);
    return 0;
  });
}

void cudaBindTextureToMipmappedArray_cuda11(const void* variable, cudaMipmappedArray_const_t array,
                                            const cudaChannelFormatDesc* channels) {
  bind(variable, channels, [&](CUtexref handle, const CUDA_ARRAY_DESCRIPTOR&) -> size_t {
    CU(cuTexRefSetMipmappedArray, handle, array, CU_TRSA_OVERRIDE_FORMAT);
    return 0;
  });
}

void cudaUnbindTexture_cuda11(const void* variable) {
  const std::lock_guard lock(forever<References>().mutex);
  Reference& reference = forever<References>().at(variable);
  CU(cuTexRefSetAddress, nullptr, driver_handle(reference), 0, 0);
  reference.binding.reset();
}

void cudaGetTextureAlignmentOffset_cuda11(size_t* offset, const void* variable) {
  const std::lock_guard lock(forever<References>().mutex);
  const std::optional<Binding>& binding = forever<References>().at(variable).binding;
  if (!binding) throw Failure{cudaErrorInvalidTextureBinding};
  deref(offset) = binding->offset;
}

void cudaBindSurfaceToArray_cuda11(const void* variable, cudaArray_const_t array) {
  const std::lock_guard lock(forever<References>().mutex);
  const Reference& reference = forever<References>().at(variable, cudaErrorInvalidSurface);
  CUsurfref handle = nullptr;
  CU(cuModuleGetSurfRef, &handle, module_of(reference.image), reference.name);
  CU(cuSurfRefSetArray, handle, array, 0);
}

}  // namespace api
}  // namespace cuwhy::cudart
