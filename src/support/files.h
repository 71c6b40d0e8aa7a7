#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/result.h"

namespace cuwhy {

// A regular file, mapped read-only.
class MappedFile {
 public:
  static Result<MappedFile> open(const std::string& path);
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}
  std::string_view bytes_;
};

// Also reads pipes and the files of /proc.
Result<std::string> read_file(const std::string& path, size_t most_megabytes = 2048);

// A text file of the user's, without its byte-order mark.
Result<std::string> read_text(const std::string& path, size_t most_megabytes);

Result<void> write_file(const std::string& path, std::string_view content);

}  // namespace cuwhy
