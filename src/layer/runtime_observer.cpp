#include "layer/runtime_observer.h"

#include <algorithm>
#include <array>

#include "checker/host_memory.h"
#include "checker/launch.h"
#include "checker/library_failures.h"
#include "checker/memory.h"
#include "layer/detour.h"
#include "layer/hook.h"
#include "layer/runtime_copies.h"
#include "layer/runtime_textures.h"

namespace cuwhy::layer {
namespace {

enum class Role {
  named,
  allocates,
  allocates_host,
  makes_texture,
  binds_texture,
  frees,
  copies,
  registers_variable,
  launches,
  launches_otherwise,
  gives_error,
  names_error
};
constexpr int none = -1;

// `first` and `second` number the arguments that the role needs: output and size.
struct Observed {
  const char* name;
  Role role;
  int first = none, second = none;
};

constexpr std::array observed = std::to_array<Observed>({
    {"cudaMalloc", Role::allocates, 0, 1},
    {"cudaMallocAsync", Role::allocates, 0, 1},
    {"cudaMallocFromPoolAsync", Role::allocates, 0, 1},
    {"cudaMallocPitch", Role::allocates, 0},
    {"cudaMalloc3D", Role::allocates, 0},
    {"cudaMallocArray", Role::makes_texture, 0},
    {"cudaMalloc3DArray", Role::makes_texture, 0},
    {"cudaMallocMipmappedArray", Role::makes_texture, 0},
    {"cudaGetSymbolAddress", Role::allocates, 0},
    {"cudaHostGetDevicePointer", Role::allocates, 0},
    {"cudaCreateTextureObject", Role::makes_texture, 0},
    {"cudaCreateSurfaceObject", Role::makes_texture, 0},
    {"cudaBindTexture", Role::binds_texture},
    {"cudaBindTexture2D", Role::binds_texture},
    {"cudaBindTextureToArray", Role::binds_texture},
    {"cudaMallocManaged", Role::allocates_host, 0, 1},
    {"cudaMallocHost", Role::allocates_host, 0, 1},
    {"cudaHostAlloc", Role::allocates_host, 0, 1},
    {"cudaFree", Role::frees},
    {"cudaFreeAsync", Role::frees},
    {"cudaFreeHost", Role::frees},
    {"cudaFreeArray", Role::frees},
    {"cudaFreeMipmappedArray", Role::frees},
    {"cudaMemcpy", Role::copies},
    {"cudaMemcpyAsync", Role::copies},
    {"cudaMemcpyPeer", Role::copies},
    {"cudaMemcpyPeerAsync", Role::copies},
    {"cudaMemcpy2D", Role::copies},
    {"cudaMemcpy2DAsync", Role::copies},
    {"cudaMemcpy2DToArray", Role::copies},
    {"cudaMemcpy2DToArrayAsync", Role::copies},
    {"cudaMemcpy2DFromArray", Role::copies},
    {"cudaMemcpy2DFromArrayAsync", Role::copies},
    {"cudaMemcpyToArray", Role::copies},
    {"cudaMemcpyFromArray", Role::copies},
    {"cudaMemcpyToSymbol", Role::copies},
    {"cudaMemcpyToSymbolAsync", Role::copies},
    {"cudaMemcpyFromSymbol", Role::copies},
    {"cudaMemcpyFromSymbolAsync", Role::copies},
    {"cudaMemcpy3D", Role::copies},
    {"cudaMemcpy3DAsync", Role::copies},
    {"cudaMemset", Role::copies},
    {"cudaMemsetAsync", Role::copies},
    {"cudaMemset2D", Role::copies},
    {"cudaMemset2DAsync", Role::copies},
    {"cudaMemset3D", Role::copies},
    {"cudaMemset3DAsync", Role::copies},
    {"__cudaLaunchKernel", Role::launches},
    {"cudaLaunchKernel", Role::launches},
    {"cudaLaunchCooperativeKernel", Role::launches},
    {"cudaLaunchKernelExC", Role::launches_otherwise},
    {"cudaGraphLaunch", Role::launches_otherwise},
    {"__cudaRegisterVar", Role::registers_variable},
    {"cudaGetLastError", Role::gives_error},
    {"cudaPeekAtLastError", Role::gives_error},
    {"cudaGetErrorName", Role::names_error},
    {"cudaGetErrorString", Role::names_error},
    {"cudaHostRegister", Role::named},
    {"cudaHostUnregister", Role::named},
    {"cudaDeviceSynchronize", Role::named},
    {"cudaStreamSynchronize", Role::named},
    {"cudaEventSynchronize", Role::named},
    {"cudaDeviceReset", Role::named},
    {"cudaGraphAddKernelNode", Role::named},
});

// None of these functions takes a floating-point argument or more than this many words, so one signature passes any of
// their calls on: a word that the caller did not give is copied and never read.
using Word = uint64_t;
using Words = std::array<Word, 14>;

// A dim3 is passed as two words.
checker::Shape shape_in(const Words& words) {
  const auto dimensions = [&](size_t at) {
    return facts::Dim3{static_cast<uint32_t>(words[at]), static_cast<uint32_t>(words[at] >> 32),
                       static_cast<uint32_t>(words[at + 1])};
  };
  return {dimensions(1), dimensions(3), static_cast<uint32_t>(words[6])};
}

void after(const Observed& function, const Words& words, int status) {
  if (function.role == Role::registers_variable)
    return checker::note_stand_in(words[1], words[5], reinterpret_cast<const char*>(words[3]));
  const Word first = function.first == none ? 0 : words[function.first],
             second = function.second == none ? 0 : words[function.second];
  if ((function.role == Role::makes_texture || function.role == Role::binds_texture) && status != 0 &&
      !checker::is_failure_handled())
    note_refused_texture(function.name, words, status);
  if (function.role == Role::allocates || function.role == Role::makes_texture || function.role == Role::allocates_host)
    checker::note_output(status, reinterpret_cast<const void*>(first), second, function.role == Role::allocates_host);
  if (function.role == Role::names_error ? static_cast<int>(words[0]) != 0
                                         : function.role == Role::gives_error && status != 0)
    checker::note_status_read();
  if (status != 0 && function.role != Role::names_error && function.role != Role::gives_error)
    checker::note_failure_underneath(status);
  if (status == 0 || checker::is_failure_handled()) return;
  switch (function.role) {
    case Role::frees: checker::note_refused_free(words[0], status); break;
    case Role::copies: note_refused_copy(function.name, words, status); break;
    case Role::launches: checker::note_refused_launch(shape_in(words), status); break;
    case Role::launches_otherwise: checker::note_refused_launch(std::nullopt, status); break;
    default: break;
  }
}

template <size_t index, class... Args>
Word observe(Args... args) {
  const auto original = reinterpret_cast<Word (*)(Args...)>(detoured_function);
  const checker::CallScope scope(observed[index].name, __builtin_return_address(0));
  const Word result = original(args...);
  try {
    if (scope.is_outermost() && !checker::is_forked_copy()) after(observed[index], {args...}, static_cast<int>(result));
  } catch (const std::exception& error) {
    report_exception(error);
  }
  return result;
}

template <size_t... index>
const void* handler_at(size_t wanted, std::index_sequence<index...> /*all*/) {
  static constexpr std::array handlers = {
      &observe<index, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word>...};
  return reinterpret_cast<const void*>(handlers[wanted]);
}

}  // namespace

const void* observer_of(std::string_view function) {
  if (function.ends_with("_ptsz") || function.ends_with("_ptds")) function.remove_suffix(5);
  if (function.ends_with("_cuda12")) function.remove_suffix(7);
  const auto* const found = std::ranges::find(observed, function, &Observed::name);
  return found == observed.end() ? nullptr
                                 : handler_at(found - observed.begin(), std::make_index_sequence<observed.size()>());
}

}  // namespace cuwhy::layer
