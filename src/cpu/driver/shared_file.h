// Memory that several mappings, and several processes, can share.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "cpu/driver/driver.h"

namespace cuwhy::cpu {

class SharedFile {
 public:
  // What another process of the same user needs to open it.
  struct Name {
    pid_t process = 0;
    int descriptor = 0;
  };

  static SharedFile create(uint64_t size) {
    SharedFile file(memfd_create("cuwhy-device-memory", MFD_CLOEXEC), CUDA_ERROR_OUT_OF_MEMORY);
    require(ftruncate(file.descriptor_, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    return file;
  }
  static SharedFile open(Name name) {
    const std::string path = "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.descriptor);
    return {::open(path.c_str(), O_RDWR | O_CLOEXEC), CUDA_ERROR_INVALID_VALUE};
  }
  static SharedFile copy_of(int descriptor) {
    return {fcntl(descriptor, F_DUPFD_CLOEXEC, 0), CUDA_ERROR_INVALID_VALUE};
  }

  SharedFile(SharedFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  SharedFile& operator=(SharedFile&&) = delete;
  ~SharedFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }
  Name name() const { return {getpid(), descriptor_}; }
  uint64_t size() const {
    struct stat status{};
    return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
  }

 private:
  SharedFile(int descriptor, CUresult if_invalid) : descriptor_(descriptor) { require(descriptor >= 0, if_invalid); }

  int descriptor_;
};

}  // namespace cuwhy::cpu
