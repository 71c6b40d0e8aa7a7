// One description for every copy and set, whichever call or graph node asks for it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "checker/driver.h"

namespace cuwhy::checker {

// The bytes on one side of a transfer: `slices` of `rows` of `row_bytes`.
struct Region {
  // What the call says that it is. `either` leaves that to the driver.
  enum class Kind { none, host, device, either, array };
  Kind kind = Kind::none;
  uint64_t address = 0;  // of the first byte; a CUDA array's handle
  uint64_t row_bytes = 0, rows = 1, slices = 1;
  uint64_t pitch = 0, slice_pitch = 0;
  std::array<uint64_t, 3> corner = {};  // in a CUDA array: bytes, rows and slices

  bool operator==(const Region&) const = default;
  bool is_empty() const { return row_bytes == 0 || rows == 0 || slices == 0; }
  bool is_memory() const { return kind != Kind::none && kind != Kind::array && !is_empty(); }
  // From the first byte to the last, or the largest number if that overflows.
  uint64_t span() const;
  bool has_gaps() const { return span() != row_bytes * rows * slices; }
};

struct Transfer {
  enum class Kind { copy, set, stream_write };  // the last is cuStreamWriteValue
  Kind kind = Kind::copy;
  Region to, from;             // only a copy has a source
  uint32_t value = 0;          // of a set
  CUstream stream = nullptr;   // CU_STREAM_PER_THREAD where that is the default
  bool is_blocking = false;    // the call is not an Async one
  bool is_graph_node = false;  // `stream` is then the graph's, and the graph's edges order it

  // Whether it has ended when the call returns. A blocking call does not wait unless host memory takes part, and a copy
  // into pageable memory or within the host always waits.
  bool host_waits() const;
};

// Whether this is memory of the host's that CUDA has not pinned.
bool is_pageable(const Region& region);

// How many bytes an element of this format has; 0 for a compressed or video format.
uint64_t element_bytes(CUarray_format format, unsigned channels);

struct ArrayShape {
  std::array<uint64_t, 3> size;  // in elements
  uint64_t element_bytes;
  CUarray_format format;
};
// Nothing for a compressed or video format.
std::optional<ArrayShape> shape_of_array(uint64_t handle);

Transfer transfer_of(const CUDA_MEMCPY2D& copy);
Transfer transfer_of(const CUDA_MEMCPY3D& copy);
Transfer transfer_of(const CUDA_MEMCPY3D_PEER& copy);
Transfer transfer_of(const CUDA_MEMCPY3D_BATCH_OP& copy);
Transfer transfer_of(const CUDA_MEMSET_NODE_PARAMS& set);
Transfer stream_write(uint64_t address, uint64_t bytes);
std::vector<Transfer> writes_among(const CUstreamBatchMemOpParams* operations, unsigned count);

}  // namespace cuwhy::checker
