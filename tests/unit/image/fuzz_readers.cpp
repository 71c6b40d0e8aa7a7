// Feeds one input to every reader of binaries. docs/inspect.md says how to run it under libFuzzer.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "image/device_code.h"
#include "image/ptx_inside.h"
#include "inspect/advice.h"
#include "inspect/wheel.h"

namespace cuwhy {
namespace {

void read_every_way(std::string_view bytes) {
  const target::Gpu gpu = target::gpu_with_capability(90);
  image::device_code(bytes, gpu).map([](const image::DeviceCode&) {});
  image::for_each_ptx(bytes, [](const image::Entry&, std::string_view) {}).map([] {});
  if (const auto binary = inspect::read_binary("libfuzz.so", bytes, [](std::string_view) {})) {
    advise({&*binary, 1}, inspect::make_platform(gpu, target::driver_for_cuda(12040)));
    advise({&*binary, 1}, inspect::make_platform(target::gpu_with_capability(87), std::nullopt));
  }
}

void read_as_wheel(std::string_view bytes) {
  const int file = memfd_create("wheel", 0);
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  if (!write_file(path, bytes)) std::abort();
  inspect::for_each_member(MappedFile::open(path).value(), [](std::string_view,
                                                              const Result<std::string_view>& member) {
    if (member) read_every_way(*member);
  }).map([] {});
  close(file);
}

}  // namespace
}  // namespace cuwhy

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  (cuwhy::inspect::is_zip(bytes) ? cuwhy::read_as_wheel : cuwhy::read_every_way)(bytes);
  return 0;
}
