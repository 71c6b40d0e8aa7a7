// Copies and sets.
#pragma once

#include "checker/driver.h"
#include "checker/failures.h"

namespace cuwhy::checker {

// The bytes from the first that one side of a copy touches to the last. Empty for a CUDA array.
struct Extent {
  uint64_t address = 0, bytes = 0;
};

Extent rows_at(uint64_t address, uint64_t pitch, uint64_t row_bytes, uint64_t rows);

// For CUDA_MEMCPY2D, CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Copy>
std::pair<Extent, Extent> extents_of(const Copy& copy) {
  uint64_t rows_to = copy.Height, rows_from = copy.Height, first_row_to = copy.dstY, first_row_from = copy.srcY;
  if constexpr (requires { copy.Depth; }) {
    if (copy.Depth == 0) return {};
    rows_to += (copy.Depth - 1) * copy.dstHeight;
    rows_from += (copy.Depth - 1) * copy.srcHeight;
    first_row_to += copy.dstZ * copy.dstHeight;
    first_row_from += copy.srcZ * copy.srcHeight;
  }
  const auto side = [&](CUmemorytype type, const void* host, CUdeviceptr device, uint64_t offset, uint64_t pitch,
                        uint64_t rows) {
    if (type == CU_MEMORYTYPE_ARRAY || copy.Height == 0) return Extent{};
    return rows_at((type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uint64_t>(host) : device) + offset, pitch,
                   copy.WidthInBytes, rows);
  };
  return {side(copy.dstMemoryType, copy.dstHost, copy.dstDevice, first_row_to * copy.dstPitch + copy.dstXInBytes,
               copy.dstPitch, rows_to),
          side(copy.srcMemoryType, copy.srcHost, copy.srcDevice, first_row_from * copy.srcPitch + copy.srcXInBytes,
               copy.srcPitch, rows_from)};
}

// Our padding and quarantine would let through what the driver refuses bare, so this refuses it in the driver's place.
CUresult transfer(Work::Kind kind, Extent to, Extent from, const std::function<CUresult()>& call);

// For a copy or set that the runtime answered without the driver. Only the first byte of each side is known.
void note_refused_transfer(Work::Kind kind, Extent to, Extent from, int status);

}  // namespace cuwhy::checker
