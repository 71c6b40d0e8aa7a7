#include "checker/texture_faults.h"

#include <fmt/format.h>

#include "checker/failures.h"
#include "checker/host_memory.h"
#include "checker/memory.h"
#include "checker/transfers.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using facts::CallFault;

constinit std::atomic<bool> any_reported = false;

CallFault about_call(std::string_view what, std::string help, std::optional<facts::Array> array = {}) {
  return {.message = fmt::format("{} {}", api_in_progress(), what), .help = std::move(help), .array = std::move(array)};
}

bool has_overlapping_rows(const TextureData& data) {
  return data.type == CU_RESOURCE_TYPE_PITCH2D && data.pitch < data.row_bytes;
}

std::optional<CallFault> fault_of_layout(const TextureData& data) {
  const uint64_t alignment = device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
  const uint64_t pitch_alignment = device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
  if (alignment == 0 || pitch_alignment == 0) return std::nullopt;
  if (has_overlapping_rows(data))
    return about_call(fmt::format("is given a pitch of {}, less than the {} of a row", grouped(data.pitch),
                                  counted(data.row_bytes, "byte")),
                      "the width counts elements, and the pitch bytes: pass the pitch that cudaMallocPitch gave");
  if (data.pitch % pitch_alignment != 0)
    return about_call(fmt::format("is given a pitch of {}, which is not a multiple of {}", counted(data.pitch, "byte"),
                                  pitch_alignment),
                      "allocate the rows with cudaMallocPitch, and pass the pitch that it gives");
  if (data.address % alignment != 0)
    return about_call(fmt::format("is given an address {} past a multiple of {}",
                                  counted(data.address % alignment, "byte"), alignment),
                      "start the texture where the allocation starts, and add the offset to the coordinates");
  if (data.element_bytes != 0 && (data.row_bytes == 0 || data.rows == 0))
    return about_call("is given a size of 0", "set sizeInBytes, or the width and the height");
  return std::nullopt;
}

std::optional<CallFault> fault_of_memory(const TextureData& data) {
  const AllocationRef owner = allocations().find(data.address);
  const std::optional<facts::Array> buffer = host_buffer_at(data.address);
  if (!owner || (buffer && owner->state == Allocation::State::released)) {
    if (ask_driver_about(data.address)) return std::nullopt;
    return about_call(host_region_at(data.address).empty() ? "is given a pointer to nothing" : "is given host memory",
                      "copy the data into memory from cudaMalloc, and make the texture of that", buffer);
  }
  if (!owner->is_live())
    return about_call("is given an array that has been freed", "free it after its textures", owner->as_fact());
  const Region region = {Region::Kind::device, data.address, data.row_bytes, data.rows, 1, data.pitch};
  const uint64_t room = owner->end() - std::min(owner->end(), data.address);
  if (region.span() <= room) return std::nullopt;
  return about_call(
      fmt::format("describes {}, but the array has only {} from there", counted(region.span(), "byte"), grouped(room)),
      "make the array larger, or correct the size, the height or the pitch", owner->as_fact());
}

void refuse(CallFault fault) {
  mark_failure_handled();
  report_texture(std::move(fault));
}

}  // namespace

TextureData data_of(const CUDA_RESOURCE_DESC& resource) {
  const auto& line = resource.res.linear;
  const auto& plane = resource.res.pitch2D;
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR)
    return {resource.resType, line.devPtr, element_bytes(line.format, line.numChannels), line.sizeInBytes};
  if (resource.resType != CU_RESOURCE_TYPE_PITCH2D)
    return {resource.resType, reinterpret_cast<uint64_t>(resource.res.array.hArray)};
  const uint64_t element = element_bytes(plane.format, plane.numChannels);
  return {resource.resType, plane.devPtr, element, plane.width * element, plane.height, plane.pitchInBytes};
}

void report_texture(CallFault fault) {
  fault.kind = "invalid-texture";
  fault.call = this_call().as_fact();
  if (report(std::move(fault)) != 0) any_reported = true;
}

bool has_reported_texture() { return any_reported; }

void report_refused_texture(std::string_view what, std::string help) { refuse(about_call(what, std::move(help))); }

void explain_refused_data(const TextureData& data) {
  const AllocationRef owner = (data.is_array() ? arrays() : allocations()).find(data.address);
  if (!owner && blame_failed_call(data.address)) return mark_failure_handled();
  if (data.is_array()) {
    if (data.address == 0) report_refused_texture("is given no CUDA array", "set resType and the member that it names");
    if (owner && !owner->is_live())
      refuse(about_call("is given a CUDA array that has been freed", "free it after its textures", owner->as_fact()));
    return;
  }
  std::optional<CallFault> fault = owner ? fault_of_layout(data) : std::nullopt;
  if (!fault) fault = fault_of_memory(data);
  if (fault) refuse(std::move(*fault));
}

void explain_refused_array(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  if (shape.NumChannels == 3)
    return report_refused_texture("is given 3 channels, where a texel has 1, 2 or 4", "pad each texel to 4 channels");
  if (shape.Width == 0 || (shape.Height == 0 && shape.Depth != 0 && shape.Flags == 0))
    return report_refused_texture(fmt::format("is given a {} of 0", shape.Width == 0 ? "width" : "height"),
                                  "only the last dimensions of a CUDA array may be 0");
  // Layers, cubes and surfaces have limits of their own.
  if (shape.Flags != 0) return;
  const int dimensions = shape.Depth != 0 ? 3 : shape.Height != 0 ? 2 : 1;
  const std::array first_limit = {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH,
                                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
                                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH};
  const std::array size = {shape.Width, shape.Height, shape.Depth};
  for (int axis = 0; axis < dimensions; axis++) {
    const uint64_t limit = device_attribute(static_cast<CUdevice_attribute>(first_limit[dimensions - 1] + axis));
    if (limit != 0 && size[axis] > limit)
      return report_refused_texture(
          fmt::format("is given a {} of {}, over the limit of {} for a {}D array",
                      std::array{"width", "height", "depth"}[axis], grouped(size[axis]), grouped(limit), dimensions),
          "a CUDA array's sizes count elements, not bytes; split one that is too large");
  }
}

void check_accepted_data(const TextureData& data) {
  if (data.is_array() ||
      (!allocations().find(data.address) && device_attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0))
    return;
  if (!allocations().find(data.address) && blame_failed_call(data.address)) return;
  std::optional<CallFault> fault = has_overlapping_rows(data) ? fault_of_layout(data) : fault_of_memory(data);
  if (!fault) return;
  fault->users_only = true;
  report_texture(std::move(*fault));
}

}  // namespace cuwhy::checker
