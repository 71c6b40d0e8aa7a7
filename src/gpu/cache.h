// Lowered twins on disk, under $XDG_CACHE_HOME/cuwhy. The driver keeps the machine code that it makes of them in its
// own cache. A cache that is missing, read-only or damaged only costs time.
#pragma once

#include "gpu/lower.h"

namespace cuwhy::gpu {

// 32 hexadecimal digits.
std::string digest(std::string_view bytes);

class Cache {
 public:
  // `build` tells this build of cuwhy from others. An empty folder turns the cache off.
  Cache(std::string folder, std::string build, uint64_t most_bytes)
      : folder_(std::move(folder)), build_(std::move(build)), most_bytes_(most_bytes) {}

  std::optional<Lowered> find(const std::string& ptx_digest, const Request& request) const;
  void store(const std::string& ptx_digest, const Request& request, const Lowered& lowered);

 private:
  std::string path_of(const std::string& ptx_digest, const Request& request) const;
  void trim() const;

  std::string folder_, build_;
  uint64_t most_bytes_;
  uint64_t stored_since_trim_ = ~0ULL;
};

}  // namespace cuwhy::gpu
