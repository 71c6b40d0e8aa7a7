// The program's texture and surface objects and references, held against what each kernel does with them.
#pragma once

#include "checker/launch_log.h"
#include "checker/texture_faults.h"

namespace cuwhy::checker {

// What is not set is not known, and is then not judged.
struct Sampling {
  std::optional<CUarray_format> format;
  std::optional<unsigned> flags;
  CUfilter_mode filter = CU_TR_FILTER_MODE_POINT;
};

// A surface has no sampling. An array's own format counts, unless `has_view`.
void note_texture_object(uint64_t handle, const TextureData& data, std::optional<Sampling> sampling, bool has_view);
void note_texture_object_destroyed(uint64_t handle, bool is_surface);

void note_reference(const void* handle, CUmodule module, const char* name);
// An address of 0 unbinds it.
void note_reference_bound(const void* handle, const TextureData& data);
void change_reference(const void* handle, const std::function<void(Sampling&)>& change);

void check_textures(const LaunchRecord& launch);

}  // namespace cuwhy::checker
