#include "checker/copies.h"
#include "checker/streams.h"
#include "layer/hook.h"

namespace cuwhy::layer {
namespace {

using checker::Region;
using checker::Transfer;
using checker::transfer_of;
using enum Region::Kind;

// Only the Async calls have a `stream`.
template <class Real, class Call, class... Stream>
CUresult send(Real real, std::span<Transfer> transfers, Call call, Stream... stream) {
  for (Transfer& transfer : transfers) {
    transfer.stream = real.stream(CUstream{stream...});
    transfer.is_blocking = sizeof...(stream) == 0;
  }
  return checker::transfer(transfers, call);
}

template <class Real, class Call, class... Stream>
CUresult send(Real real, Transfer transfer, Call call, Stream... stream) {
  return send(real, std::span(&transfer, 1), call, stream...);
}

Region in_array(CUarray handle, size_t offset, size_t bytes) {
  return {.kind = array, .address = word(handle), .row_bytes = bytes, .corner = {offset, 0, 0}};
}

template <Region::Kind target, Region::Kind source>
constexpr auto linear_copy = [](auto real, auto to, auto from, size_t bytes, auto... stream) {
  return send(
      real, Transfer{.to = {target, word(to), bytes}, .from = {source, word(from), bytes}},
      [&] { return real(to, from, bytes, stream...); }, stream...);
};
constexpr auto any_copy = linear_copy<either, either>;
constexpr auto upload = linear_copy<device, host>;
constexpr auto download = linear_copy<host, device>;
constexpr auto copy_on_device = linear_copy<device, device>;

constexpr auto peer_copy = [](auto real, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                              size_t bytes, auto... stream) {
  return send(
      real, Transfer{.to = {device, to, bytes}, .from = {device, from, bytes}},
      [&] { return real(to, to_context, from, from_context, bytes, stream...); }, stream...);
};

template <Region::Kind source>
constexpr auto copy_to_array = [](auto real, CUarray to, size_t offset, auto from, size_t bytes, auto... stream) {
  return send(
      real, Transfer{.to = in_array(to, offset, bytes), .from = {source, word(from), bytes}},
      [&] { return real(to, offset, from, bytes, stream...); }, stream...);
};

template <Region::Kind target>
constexpr auto copy_from_array = [](auto real, auto to, CUarray from, size_t offset, size_t bytes, auto... stream) {
  return send(
      real, Transfer{.to = {target, word(to), bytes}, .from = in_array(from, offset, bytes)},
      [&] { return real(to, from, offset, bytes, stream...); }, stream...);
};

constexpr auto copy_between_arrays = [](auto real, CUarray to, size_t to_offset, CUarray from, size_t from_offset,
                                        size_t bytes) {
  return send(real, Transfer{.to = in_array(to, to_offset, bytes), .from = in_array(from, from_offset, bytes)},
              [&] { return real(to, to_offset, from, from_offset, bytes); });
};

constexpr auto described_copy = [](auto real, const auto* copy, auto... stream) {
  return send(real, copy ? transfer_of(*copy) : Transfer(), [&] { return real(copy, stream...); }, stream...);
};

constexpr auto batch_of_copies = [](auto real, CUdeviceptr* to, CUdeviceptr* from, size_t* bytes, size_t count,
                                    auto... rest) {
  std::vector<Transfer> copies;
  for (size_t index = 0; to && from && bytes && index < count; index++)
    copies.push_back({.to = {either, to[index], bytes[index]}, .from = {either, from[index], bytes[index]}});
  return send(real, std::span(copies), [&] { return real(to, from, bytes, count, rest...); }, last_of(rest...));
};

constexpr auto batch_of_boxes = [](auto real, size_t count, CUDA_MEMCPY3D_BATCH_OP* boxes, auto... rest) {
  std::vector<Transfer> copies;
  for (size_t index = 0; boxes && index < count; index++) copies.push_back(transfer_of(boxes[index]));
  return send(real, std::span(copies), [&] { return real(count, boxes, rest...); }, last_of(rest...));
};

constexpr auto linear_set = [](auto real, CUdeviceptr to, auto value, size_t count, auto... stream) {
  return send(
      real, transfer_of(CUDA_MEMSET_NODE_PARAMS{to, 0, value, sizeof value, count, 1}),
      [&] { return real(to, value, count, stream...); }, stream...);
};

constexpr auto pitched_set = [](auto real, CUdeviceptr to, size_t pitch, auto value, size_t width, size_t rows,
                                auto... stream) {
  return send(
      real, transfer_of(CUDA_MEMSET_NODE_PARAMS{to, pitch, value, sizeof value, width, rows}),
      [&] { return real(to, pitch, value, width, rows, stream...); }, stream...);
};

constexpr auto write_value = [](auto real, CUstream stream, CUdeviceptr to, auto value, unsigned flags) {
  return send(real, checker::stream_write(to, sizeof value), [&] { return real(stream, to, value, flags); }, stream);
};

constexpr auto batch_of_values = [](auto real, CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations,
                                    unsigned flags) {
  checker::note_hidden_order(real.stream(stream));
  std::vector<Transfer> writes = checker::writes_among(operations, count);
  return send(real, std::span(writes), [&] { return real(stream, count, operations, flags); }, stream);
};

// CUDA 12's have one more parameter, for the index of the copy that failed.
using OldBatch = CUresult (*)(CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*, size_t*, size_t,
                              size_t*, CUstream);
using OldBoxes = CUresult (*)(size_t, CUDA_MEMCPY3D_BATCH_OP*, size_t*, unsigned long long, CUstream);

}  // namespace

HOOK_BOTH(cuMemcpy, _ptds, any_copy)
HOOK_BOTH(cuMemcpyHtoD_v2, _ptds, upload)
HOOK_BOTH(cuMemcpyDtoH_v2, _ptds, download)
HOOK_BOTH(cuMemcpyDtoD_v2, _ptds, copy_on_device)
HOOK_BOTH(cuMemcpyAsync, _ptsz, any_copy)
HOOK_BOTH(cuMemcpyHtoDAsync_v2, _ptsz, upload)
HOOK_BOTH(cuMemcpyDtoHAsync_v2, _ptsz, download)
HOOK_BOTH(cuMemcpyDtoDAsync_v2, _ptsz, copy_on_device)
HOOK_BOTH(cuMemcpyPeer, _ptds, peer_copy)
HOOK_BOTH(cuMemcpyPeerAsync, _ptsz, peer_copy)
HOOK_BOTH(cuMemcpyHtoA_v2, _ptds, copy_to_array<host>)
HOOK_BOTH(cuMemcpyDtoA_v2, _ptds, copy_to_array<device>)
HOOK_BOTH(cuMemcpyHtoAAsync_v2, _ptsz, copy_to_array<host>)
HOOK_BOTH(cuMemcpyAtoH_v2, _ptds, copy_from_array<host>)
HOOK_BOTH(cuMemcpyAtoD_v2, _ptds, copy_from_array<device>)
HOOK_BOTH(cuMemcpyAtoHAsync_v2, _ptsz, copy_from_array<host>)
HOOK_BOTH(cuMemcpyAtoA_v2, _ptds, copy_between_arrays)
HOOK_BOTH(cuMemcpy2D_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy2DUnaligned_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy3D_v2, _ptds, described_copy)
HOOK_BOTH(cuMemcpy3DPeer, _ptds, described_copy)
HOOK_BOTH(cuMemcpy2DAsync_v2, _ptsz, described_copy)
HOOK_BOTH(cuMemcpy3DAsync_v2, _ptsz, described_copy)
HOOK_BOTH(cuMemcpy3DPeerAsync, _ptsz, described_copy)
HOOK_BOTH(cuMemcpyBatchAsync_v2, _ptsz, batch_of_copies)
HOOK_BOTH(cuMemcpy3DBatchAsync_v2, _ptsz, batch_of_boxes)
HOOK_OLD(cuMemcpyBatchAsync, OldBatch, batch_of_copies)
HOOK_OLD(cuMemcpy3DBatchAsync, OldBoxes, batch_of_boxes)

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

HOOK_BOTH(cuStreamWriteValue32_v2, _ptsz, write_value)
HOOK_BOTH(cuStreamWriteValue64_v2, _ptsz, write_value)
HOOK_BOTH(cuStreamBatchMemOp_v2, _ptsz, batch_of_values)
HOOK_OLD(cuStreamWriteValue32, decltype(&cuStreamWriteValue32_v2), write_value)
HOOK_OLD(cuStreamWriteValue64, decltype(&cuStreamWriteValue64_v2), write_value)
HOOK_OLD(cuStreamBatchMemOp, decltype(&cuStreamBatchMemOp_v2), batch_of_values)

}  // namespace cuwhy::layer
