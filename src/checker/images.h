// The modules and libraries that the program has loaded, and their kernels.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "checker/driver.h"
#include "gpu/lower.h"
#include "plan/texture_uses.h"
#include "target/gpus.h"

namespace cuwhy::checker {

struct Twin;
struct CheckedKernel;

// A graph's copy reads the original's constants, since nothing can refresh its own.
enum class Purpose { launch, graph, tracking };

// One module or library.
class Image {
 public:
  struct Variable {
    uint64_t address, size;
  };
  struct Source {
    std::string text, digest;
  };

  // The PTX that the driver runs or compiled its machine code from. A failure says why there is none.
  const Result<Source>& source();
  const Result<ptx::Module>& parsed();

  // In the current context.
  std::optional<Variable> variable(const std::string& name) const;
  CUfunction function(const std::string& name) const;

  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  const void* wrapper = nullptr;  // read only when needed: it lies in the program's static data
  Result<std::vector<std::string>> units;

  // Held while the image is read or a twin of it is built.
  std::mutex mutex;
  std::map<uint64_t, Result<std::shared_ptr<Twin>>> whole_twins;  // by context
  std::map<uint64_t, std::vector<uint64_t>> variable_addresses;   // by context
  std::optional<bool> uses_function_addresses;

 private:
  std::optional<Result<Source>> source_;
  std::optional<Result<ptx::Module>> parsed_;
};

struct Kernel {
  std::shared_ptr<Image> image;  // null if we did not see it loaded
  const std::string& name;       // never freed
  CUfunction handle = nullptr;   // a CUkernel if `is_library_kernel`
  bool is_library_kernel = false;

  // Its function in the current context.
  CUfunction function() const;
  std::vector<gpu::LoweredKernel::Parameter> parameters_by_driver() const;

  std::mutex mutex;
  std::map<std::pair<uint64_t, Purpose>, Result<std::shared_ptr<CheckedKernel>>> checked;  // by context

  std::once_flag first_checked_launch, first_unchecked_launch;
  // Known from the first unchecked launch on, if the driver and the name tell them.
  std::vector<gpu::LoweredKernel::Parameter> parameters;
  std::vector<bool> is_pointer;

  std::once_flag first_look_at_textures;
  std::vector<plan::TextureUse> textures;
};

target::Gpu this_gpu();

// `image` is in memory, as the program passed it. Exactly one of the handles is given.
void note_loaded(const void* image, CUmodule module, CUlibrary library);
void note_loaded_file(const char* path, CUmodule module, CUlibrary library);
// After the driver has refused an image, or a kernel of it: says what is wrong with it, if it is damaged.
void report_if_damaged(const void* image);
void report_if_damaged(const Image* image);

void note_module_of_library(CUmodule module, CUlibrary library);
void note_unloaded(const void* handle);
std::shared_ptr<Image> image_of(const void* handle);

// The driver's linker gives a cubin without PTX, so its inputs are kept.
void note_link_input(CUlinkState link, CUjitInputType type, std::string_view input);
void note_linked(CUlinkState link, std::string_view cubin);
void forget_link(CUlinkState link);

// `name` may be null, and is then asked of the driver.
void note_kernel(const void* handle, const void* module_or_library, const char* name);
void note_function_of_kernel(CUfunction function, CUkernel kernel);
std::shared_ptr<Kernel> kernel_of(CUfunction handle);

}  // namespace cuwhy::checker
