#pragma once

#include <span>
#include <string_view>

namespace cuwhy::target {

enum class Api { driver, runtime, cublas, cudnn, nvjpeg };

struct Status {
  int number = 0;
  std::string_view name;     // "CUDA_ERROR_OUT_OF_MEMORY"; NUL-terminated
  std::string_view meaning;  // a short phrase in lower case; NUL-terminated
};

// In order of number.
std::span<const Status> statuses(Api api);

// Null for a number that the API does not define.
const Status* find_status(Api api, int number);

}  // namespace cuwhy::target
