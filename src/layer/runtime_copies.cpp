#include "layer/runtime_copies.h"

#include <driver_types.h>

#include <algorithm>

#include "checker/copies.h"
#include "checker/copy_faults.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::Region;
using checker::Transfer;
using enum Region::Kind;
using Words = std::span<const uint64_t>;

Transfer copy(Region to, Region from, uint64_t direction) {
  const auto kind = static_cast<uint32_t>(direction);
  const auto label = [&](Region& side, uint32_t bit) {
    if (side.kind == either && kind < cudaMemcpyDefault) side.kind = (kind & bit) != 0 ? device : host;
  };
  label(to, cudaMemcpyHostToDevice);
  label(from, cudaMemcpyDeviceToHost);
  return {.to = to, .from = from};
}

Region run(uint64_t address, uint64_t bytes) { return {either, address, bytes}; }

// `size` starts with the width in bytes and the height.
Region rows(uint64_t address, uint64_t pitch, Words size) { return {either, address, size[0], size[1], 1, pitch}; }
Region rows_of_array(Words place, Words size) {
  return {array, place[0], size[0], size[1], 1, 0, 0, {place[1], place[2], 0}};
}

Transfer box(const cudaMemcpy3DParms* given) {
  if (!given) return {};
  const auto shape = checker::shape_of_array(word(given->srcArray ? given->srcArray : given->dstArray));
  const uint64_t element = shape ? shape->element_bytes : 1;
  const auto side = [&](cudaArray_t handle, const cudaPitchedPtr& memory, const cudaPos& at) {
    Region region = {
        handle ? array : either, word(handle), given->extent.width * element, given->extent.height,
        given->extent.depth,     memory.pitch, memory.pitch * memory.ysize,   {at.x * element, at.y, at.z}};
    if (!handle) region.address = word(memory.ptr) + at.z * region.slice_pitch + at.y * memory.pitch + at.x;
    return region;
  };
  return copy(side(given->dstArray, given->dstPtr, given->dstPos), side(given->srcArray, given->srcPtr, given->srcPos),
              given->kind);
}

Transfer read(std::string_view name, Words w) {
  if (name == "cudaMemcpy") return copy(run(w[0], w[2]), run(w[1], w[2]), w[3]);
  if (name == "cudaMemcpyPeer") return copy(run(w[0], w[4]), run(w[2], w[4]), cudaMemcpyDeviceToDevice);
  if (name == "cudaMemcpy2D") return copy(rows(w[0], w[1], w.subspan(4)), rows(w[2], w[3], w.subspan(4)), w[6]);
  if (name == "cudaMemcpy2DToArray") return copy(rows_of_array(w, w.subspan(5)), rows(w[3], w[4], w.subspan(5)), w[7]);
  if (name == "cudaMemcpy2DFromArray")
    return copy(rows(w[0], w[1], w.subspan(5)), rows_of_array(w.subspan(2), w.subspan(5)), w[7]);
  if (name == "cudaMemcpyToArray") return copy({}, run(w[3], w[4]), w[5]);
  if (name == "cudaMemcpyFromArray") return copy(run(w[0], w[4]), {}, w[5]);
  if (name == "cudaMemcpyToSymbol") return copy({}, run(w[1], w[2]), w[4]);
  if (name == "cudaMemcpyFromSymbol") return copy(run(w[0], w[2]), {}, w[4]);
  if (name == "cudaMemcpy3D") return box(reinterpret_cast<const cudaMemcpy3DParms*>(w[0]));
  if (name == "cudaMemset") return {Transfer::Kind::set, {device, w[0], w[2]}};
  if (name == "cudaMemset2D") return {Transfer::Kind::set, {device, w[0], w[3], w[4], 1, w[1]}};
  return {Transfer::Kind::set};
}

}  // namespace

void note_refused_copy(std::string_view function, Words arguments, int status) {
  if (function.ends_with("Async")) function.remove_suffix(5);
  if (function.ends_with("Symbol") &&
      checker::explain_refused_symbol(arguments[function.ends_with("FromSymbol")], arguments[3], arguments[2], status))
    checker::mark_failure_handled();
  checker::note_refused_transfer(read(function, arguments), status);
}

}  // namespace cuwhy::layer
