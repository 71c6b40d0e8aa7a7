#include "facts/foreign.h"

#include <algorithm>
#include <initializer_list>

namespace cuwhy::facts {
namespace {

using Words = std::initializer_list<std::string_view>;

bool contains_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

bool is_named(std::string_view path, Words prefixes) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool is_foreign_source(std::string_view path) {
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") || path.starts_with("/tmp/tmpxft_") ||
         contains_any(path,
                      {"/bin/../targets/", "/bin/..//include/", "/bin/../include/", "-linux/include/", "/cuda/include/",
                       "/include/cccl/", "/include/crt/", "/include/c++/", "/include/cuda_runtime", "/site-packages/",
                       "/dist-packages/", ".cudafe1.stub.c", "<string>", "/torchinductor_"});
}

bool is_vendor_binary(std::string_view path) {
  return contains_any(path, {"/site-packages/", "/dist-packages/"}) ||
         (contains_any(path, {".cpython-"}) &&
          (is_binding(path) || contains_any(path, {"/cupy/", "/cupy_backends/", "/__triton_launcher."}))) ||
         is_named(path,
                  {"libcublas",    "libcudnn",    "libcufft",     "libcufile",     "libcurand",      "libcusolver",
                   "libcusparse",  "libcutensor", "libcupti",     "libcudss",      "libcustatevec",  "libcuquantum",
                   "libcudla",     "libnccl",     "libnpp",       "libnvjpeg",     "libnvinfer",     "libnvshmem",
                   "libnvcomp",    "libnvrtc",    "libnvJitLink", "libnvblas",     "libnvcuvid",     "libnvidia-",
                   "libnvoptix",   "libc10",      "libtorch",     "libtensorflow", "libonnxruntime", "librmm",
                   "libopencv_",   "libmpi.",     "libopen-pal",  "libuct",        "libucp",         "libgomp",
                   "libomptarget", "libpython3",  "python3."});
}

bool is_binding(std::string_view path) { return contains_any(path, {"/pycuda/", "/cuda/bindings/", "/cuda/core/"}); }

bool is_call_through_binding(const Stack& stack) {
  const auto caller = std::ranges::find_if_not(stack, is_runtime_binary, &Frame::binary);
  return caller != stack.end() && !caller->is_python() && is_binding(caller->binary);
}

bool is_runtime_binary(std::string_view path) {
  return is_named(path, {"libcuda.so", "libcudart.so", "libcudart-", "libcuwhy-", "libc.so", "libc-2.", "libstdc++.so",
                         "libpthread", "ld-linux", "libffi"});
}

bool is_vendor_call(const Stack& stack) {
  const auto caller = std::ranges::find_if_not(stack, is_runtime_binary, &Frame::binary);
  return caller == stack.end() || is_vendor_binary(caller->binary);
}

}  // namespace cuwhy::facts
