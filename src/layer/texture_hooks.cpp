#include "checker/textures.h"
#include "layer/hook.h"

// References are deprecated, and programs still use them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cuwhy::layer {
namespace {

using checker::Sampling;
using checker::TextureData;

bool is_refusal(CUresult status) {
  return status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_INVALID_HANDLE ||
         status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult note_object(CUresult status, const unsigned long long* made, const CUDA_RESOURCE_DESC* resource,
                     std::optional<Sampling> sampling, bool has_view) {
  if (!resource) return status;
  const TextureData data = checker::data_of(*resource);
  if (is_refusal(status)) checker::explain_refused_data(data);
  if (!checker::is_inside_runtime()) checker::note_output(status, made);
  if (status != CUDA_SUCCESS) return status;
  // Both kinds of memory have their format in the same place.
  if (sampling && !data.is_array()) sampling->format = resource->res.linear.format;
  checker::check_accepted_data(data);
  checker::note_texture_object(*made, data, sampling, has_view);
  return status;
}

template <bool is_surface>
constexpr auto destroy = [](auto real, unsigned long long handle) {
  checker::note_texture_object_destroyed(handle, is_surface);
  return real(handle);
};

constexpr auto get_reference = [](auto real, auto* found, CUmodule module, const char* name) {
  const CUresult status = real(found, module, name);
  if (status == CUDA_SUCCESS) checker::note_reference(*found, module, name);
  return status;
};

CUresult note_binding(CUresult status, const void* reference, const TextureData& data) {
  if (is_refusal(status)) checker::explain_refused_data(data);
  if (status == CUDA_SUCCESS) checker::note_reference_bound(reference, data);
  return status;
}

template <CUresourcetype type>
constexpr auto bind_array = [](auto real, auto reference, auto array, unsigned flags) {
  return note_binding(real(reference, array, flags), reference, {type, word(array)});
};

template <auto member>
constexpr auto set = [](auto real, CUtexref reference, auto value, auto... rest) {
  const CUresult status = real(reference, value, rest...);
  if (status == CUDA_SUCCESS) checker::change_reference(reference, [&](Sampling& known) { known.*member = value; });
  return status;
};

}  // namespace

HOOK(cuTexObjectCreate, [](auto real, CUtexObject* made, const CUDA_RESOURCE_DESC* resource,
                           const CUDA_TEXTURE_DESC* rules, const CUDA_RESOURCE_VIEW_DESC* view) {
  return note_object(real(made, resource, rules, view), made, resource,
                     rules ? Sampling{{}, rules->flags, rules->filterMode} : Sampling(), view != nullptr);
})
HOOK(cuSurfObjectCreate, [](auto real, CUsurfObject* made, const CUDA_RESOURCE_DESC* resource) {
  return note_object(real(made, resource), made, resource, std::nullopt, false);
})
HOOK(cuTexObjectDestroy, destroy<false>)
HOOK(cuSurfObjectDestroy, destroy<true>)

HOOK(cuModuleGetTexRef, get_reference)
HOOK(cuModuleGetSurfRef, get_reference)
HOOK(cuTexRefSetArray, bind_array<CU_RESOURCE_TYPE_ARRAY>)
HOOK(cuSurfRefSetArray, bind_array<CU_RESOURCE_TYPE_ARRAY>)
HOOK(cuTexRefSetMipmappedArray, bind_array<CU_RESOURCE_TYPE_MIPMAPPED_ARRAY>)
HOOK(cuTexRefSetAddress_v2, [](auto real, size_t* offset, CUtexref reference, CUdeviceptr address, size_t bytes) {
  // The size may be left at the largest number.
  return note_binding(real(offset, reference, address, bytes), reference, {CU_RESOURCE_TYPE_LINEAR, address});
})
HOOK(cuTexRefSetAddress2D_v3,
     [](auto real, CUtexref reference, const CUDA_ARRAY_DESCRIPTOR* shape, CUdeviceptr address, size_t pitch) {
       const CUresult status = real(reference, shape, address, pitch);
       if (!shape) return status;
       const CUDA_RESOURCE_DESC plane = {
           CU_RESOURCE_TYPE_PITCH2D,
           {.pitch2D = {address, shape->Format, shape->NumChannels, shape->Width, shape->Height, pitch}}};
       if (status == CUDA_SUCCESS)
         checker::change_reference(reference, [&](Sampling& known) { known.format = shape->Format; });
       return note_binding(status, reference, checker::data_of(plane));
     })
HOOK(cuTexRefSetFormat, set<&Sampling::format>)
HOOK(cuTexRefSetFlags, set<&Sampling::flags>)
HOOK(cuTexRefSetFilterMode, set<&Sampling::filter>)

}  // namespace cuwhy::layer
