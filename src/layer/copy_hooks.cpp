#include "checker/copies.h"
#include "checker/twins.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::Extent;
using checker::transfer;
using Kind = checker::Work::Kind;

constexpr auto linear_copy = [](auto real, auto to, auto from, size_t bytes, auto... rest) {
  return transfer(Kind::copy, {word(to), bytes}, {word(from), bytes}, [&] { return real(to, from, bytes, rest...); });
};

constexpr auto peer_copy = [](auto real, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                              size_t bytes, auto... rest) {
  return transfer(Kind::copy, {to, bytes}, {from, bytes},
                  [&] { return real(to, to_context, from, from_context, bytes, rest...); });
};

constexpr auto copy_to_array = [](auto real, CUarray to, size_t offset, auto from, size_t bytes, auto... rest) {
  return transfer(Kind::copy, {word(to)}, {word(from), bytes}, [&] { return real(to, offset, from, bytes, rest...); });
};

constexpr auto copy_from_array = [](auto real, auto to, CUarray from, size_t offset, size_t bytes, auto... rest) {
  return transfer(Kind::copy, {word(to), bytes}, {word(from)}, [&] { return real(to, from, offset, bytes, rest...); });
};

constexpr auto described_copy = [](auto real, const auto* copy, auto... rest) {
  const auto [to, from] = copy ? checker::extents_of(*copy) : std::pair<Extent, Extent>();
  return transfer(Kind::copy, to, from, [&] { return real(copy, rest...); });
};

constexpr auto batch_of_copies = [](auto real, auto... args) {
  const CUresult status = transfer(Kind::copy, {}, {}, [&] { return real(args...); });
  checker::note_constants_changed();
  return status;
};

constexpr auto linear_set = [](auto real, CUdeviceptr to, auto value, size_t count, auto... rest) {
  return transfer(Kind::set, {to, count * sizeof value}, {}, [&] { return real(to, value, count, rest...); });
};

constexpr auto pitched_set = [](auto real, CUdeviceptr to, size_t pitch, auto value, size_t width, size_t rows,
                                auto... rest) {
  return transfer(Kind::set, checker::rows_at(to, pitch, width * sizeof value, rows), {},
                  [&] { return real(to, pitch, value, width, rows, rest...); });
};

}  // namespace

HOOK_BOTH(cuMemcpy, _ptds, linear_copy)
HOOK_BOTH(cuMemcpyHtoD_v2, _ptds, linear_copy)
HOOK_BOTH(cuMemcpyDtoH_v2, _ptds, linear_copy)
HOOK_BOTH(cuMemcpyDtoD_v2, _ptds, linear_copy)
HOOK_BOTH(cuMemcpyAsync, _ptsz, linear_copy)
HOOK_BOTH(cuMemcpyHtoDAsync_v2, _ptsz, linear_copy)
HOOK_BOTH(cuMemcpyDtoHAsync_v2, _ptsz, linear_copy)
HOOK_BOTH(cuMemcpyDtoDAsync_v2, _ptsz, linear_copy)
HOOK_BOTH(cuMemcpyPeer, _ptds, peer_copy)
HOOK_BOTH(cuMemcpyPeerAsync, _ptsz, peer_copy)
HOOK_BOTH(cuMemcpyHtoA_v2, _ptds, copy_to_array)
HOOK_BOTH(cuMemcpyDtoA_v2, _ptds, copy_to_array)
HOOK_BOTH(cuMemcpyHtoAAsync_v2, _ptsz, copy_to_array)
HOOK_BOTH(cuMemcpyAtoH_v2, _ptds, copy_from_array)
HOOK_BOTH(cuMemcpyAtoD_v2, _ptds, copy_from_array)
HOOK_BOTH(cuMemcpyAtoHAsync_v2, _ptsz, copy_from_array)
HOOK_BOTH(cuMemcpy2D_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy2DUnaligned_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy3D_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy3DPeer, _ptds, described_copy)
HOOK_BOTH(cuMemcpy2DAsync_v2, _ptsz, described_copy)
HOOK_BOTH(cuMemcpy3DAsync_v2, _ptsz, described_copy)
HOOK_BOTH(cuMemcpy3DPeerAsync, _ptsz, described_copy)
HOOK_BOTH(cuMemcpyBatchAsync_v2, _ptsz, batch_of_copies)
HOOK_BOTH(cuMemcpy3DBatchAsync_v2, _ptsz, batch_of_copies)

HOOK_BOTH(cuMemsetD8_v2, _ptds, linear_set)
HOOK_BOTH(cuMemsetD16_v2, _ptds, linear_set)
HOOK_BOTH(cuMemsetD32_v2, _ptds, linear_set)
HOOK_BOTH(cuMemsetD8Async, _ptsz, linear_set)
HOOK_BOTH(cuMemsetD16Async, _ptsz, linear_set)
HOOK_BOTH(cuMemsetD32Async, _ptsz, linear_set)
HOOK_BOTH(cuMemsetD2D8_v2, _ptds, pitched_set)
HOOK_BOTH(cuMemsetD2D16_v2, _ptds, pitched_set)
HOOK_BOTH(cuMemsetD2D32_v2, _ptds, pitched_set)
HOOK_BOTH(cuMemsetD2D8Async, _ptsz, pitched_set)
HOOK_BOTH(cuMemsetD2D16Async, _ptsz, pitched_set)
HOOK_BOTH(cuMemsetD2D32Async, _ptsz, pitched_set)

}  // namespace cuwhy::layer
