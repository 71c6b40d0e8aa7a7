// Textures and surfaces as kernels see them: the driver describes them, and tex, suld and sust read the description.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>
#include <vector>

namespace cuwhy::cpu {

struct TexelFormat {
  enum class Kind : uint8_t { unsigned_integer, signed_integer, floating };
  Kind kind = Kind::unsigned_integer;
  uint32_t channel_bytes = 1, channels = 1;
  bool normalized = false;  // always read as a fraction

  uint32_t bytes() const { return channel_bytes * channels; }
};

// One level of an array, or linear memory. Layers and the faces of cubes count as depth.
struct Image {
  uint64_t address = 0;
  std::array<uint64_t, 3> size{1, 1, 1};
  uint64_t pitch = 0;
};

struct Texture {
  TexelFormat format;
  std::vector<Image> levels;  // none for a reference that is not bound
  CUDA_RESOURCE_DESC resource{};
  CUDA_TEXTURE_DESC sampling{};

  // How a reference reads linear memory.
  CUarray_format declared_format = CU_AD_FORMAT_FLOAT;
  unsigned declared_channels = 1;
};

// By handle. A description never changes: binding a reference replaces it.
class Textures {
 public:
  uint64_t add(const Texture& texture) {
    const std::lock_guard lock(mutex_);
    known_[++last_] = std::make_shared<const Texture>(texture);
    return last_;
  }
  void replace(uint64_t handle, const Texture& texture) {
    const std::lock_guard lock(mutex_);
    known_[handle] = std::make_shared<const Texture>(texture);
  }
  bool remove(uint64_t handle) {
    const std::lock_guard lock(mutex_);
    return known_.erase(handle) != 0;
  }
  std::shared_ptr<const Texture> find(uint64_t handle) const {
    const std::shared_lock lock(mutex_);
    const auto found = known_.find(handle);
    return found == known_.end() ? nullptr : found->second;
  }

 private:
  mutable std::shared_mutex mutex_;
  std::map<uint64_t, std::shared_ptr<const Texture>> known_;
  uint64_t last_ = 0;
};

}  // namespace cuwhy::cpu
