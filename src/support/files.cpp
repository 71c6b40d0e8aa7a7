#include "support/files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

namespace cuwhy {
namespace {

struct Closer {
  void operator()(FILE* file) const { fclose(file); }
};
using File = std::unique_ptr<FILE, Closer>;

auto cannot(const char* verb, const std::string& path, const char* why = strerror(errno)) {
  return failure(std::string("cannot ") + verb + " " + path + ": " + why);
}

}  // namespace

Result<MappedFile> MappedFile::open(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return cannot("read", path);
  if (!S_ISREG(status.st_mode)) return cannot("read", path, "it is not a regular file");
  const File file(fopen(path.c_str(), "re"));
  if (!file) return cannot("read", path);
  if (status.st_size == 0) return MappedFile({});
  void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) return cannot("read", path);
  return MappedFile({static_cast<const char*>(start), static_cast<size_t>(status.st_size)});
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

Result<std::string> read_file(const std::string& path, size_t most_megabytes) {
  const File file(fopen(path.c_str(), "re"));
  if (!file) return cannot("read", path);
  std::string content;
  std::array<char, 16384> chunk;
  while (const size_t got = fread(chunk.data(), 1, chunk.size(), file.get())) {
    if (content.size() + got > most_megabytes << 20)
      return cannot("read", path, ("it is over the limit of " + std::to_string(most_megabytes) + " MB").c_str());
    content.append(chunk.data(), got);
  }
  if (ferror(file.get())) return cannot("read", path);
  return content;
}

Result<std::string> read_text(const std::string& path, size_t most_megabytes) {
  Result<std::string> text = read_file(path, most_megabytes);
  if (text && text->find('\0') != std::string::npos)
    return cannot("read", path, "it is UTF-16, or not text at all; save it as UTF-8");
  if (text && text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  return text;
}

Result<void> write_file(const std::string& path, std::string_view content) {
  const File file(fopen(path.c_str(), "we"));
  if (!file || fwrite(content.data(), 1, content.size(), file.get()) != content.size() || fflush(file.get()) != 0)
    return cannot("write", path);
  return {};
}

}  // namespace cuwhy
