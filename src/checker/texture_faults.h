// Why a texture, a surface or a CUDA array cannot be made as the program describes it.
#pragma once

#include "checker/call.h"
#include "checker/driver.h"

namespace cuwhy::checker {

// What a texture is made of, whichever API or struct describes it.
struct TextureData {
  CUresourcetype type = CU_RESOURCE_TYPE_ARRAY;
  uint64_t address = 0;        // an array's handle
  uint64_t element_bytes = 0;  // 0 if unknown
  uint64_t row_bytes = 0, rows = 1, pitch = 0;

  bool is_array() const { return type == CU_RESOURCE_TYPE_ARRAY || type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY; }
};
TextureData data_of(const CUDA_RESOURCE_DESC& resource);

// Sends an `invalid-texture` about the call in progress. A kernel that then fails is taken for its echo.
void report_texture(facts::CallFault fault);
bool has_reported_texture();

// These follow a refusal. `what` follows the call's name.
void report_refused_texture(std::string_view what, std::string help);
void explain_refused_data(const TextureData& data);
void explain_refused_array(const CUDA_ARRAY3D_DESCRIPTOR& shape);

// The driver takes a texture that is larger than its memory, or in the host's.
void check_accepted_data(const TextureData& data);

}  // namespace cuwhy::checker
