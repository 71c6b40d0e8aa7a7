#include "checker/twins.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "checker/memory.h"
#include "checker/stalls.h"
#include "facts/environment.h"
#include "facts/filter.h"
#include "gpu/cache.h"
#include "plan/reach.h"
#include "support/forever.h"
#include "target/drivers.h"

namespace cuwhy::checker {
namespace {

using facts::Memory;

constinit std::atomic<uint64_t> attributes_version = 1, constants_version = 1;

std::string cache_folder() {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (cache && cache[0] == '/') return fmt::format("{}/cuwhy", cache);
  return home ? fmt::format("{}/.cache/cuwhy", home) : "";
}

std::string this_build() {
  Dl_info library = {};
  struct stat file = {};
  dladdr(reinterpret_cast<void*>(&this_build), &library);
  stat(library.dli_fname, &file);
  return fmt::format("{} {}.{} {}", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                     getenv(facts::imitated_gpu_variable) ? "cpu" : "gpu");
}

struct Shared {
  std::mutex mutex;
  gpu::Cache cache = {cache_folder(), this_build(), 256 << 20};
  std::map<CUfunction, std::weak_ptr<CheckedKernel>> by_function;
};

// The most registers with which as many warps fit on a multiprocessor as with the original's. Each of its four
// partitions has 512 registers a lane, handed out in eights. So whatever launches bare, cooperatively too, launches
// checked.
uint32_t register_limit(CUfunction original) {
  const int used = std::max(function_attribute(original, CU_FUNC_ATTRIBUTE_NUM_REGS), 1);
  const int most_warps = std::max(device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / 128, 1);
  const int warps = std::min(512 / ((used + 7) / 8 * 8), most_warps);
  return std::min(512 / warps / 8 * 8, 255);
}

void adopt_variables(Image& image, const ptx::Module& module, const Context& context) {
  const auto [addresses, is_first] = image.variable_addresses.try_emplace(context.id);
  if (!is_first) return;
  for (const ptx::Variable& variable : module.variables) {
    const bool is_in_memory = variable.space == ptx::Space::global || variable.space == ptx::Space::constant;
    const auto found = is_in_memory ? image.variable(std::string(variable.name)) : std::nullopt;
    if (!found) continue;
    adopt(variable.space == ptx::Space::global ? Memory::global_variable : Memory::constant_variable, found->address,
          found->size, std::string(variable.name));
    addresses->second.push_back(found->address);
  }
}

Result<gpu::Lowered> lowered_for(Image& image, const gpu::Request& request) {
  Shared& shared = forever<Shared>();
  const std::string& digest = image.source()->digest;
  if (std::optional<gpu::Lowered> cached = shared.cache.find(digest, request)) return std::move(*cached);
  Result<gpu::Lowered> lowered =
      gpu::lower(*image.parsed(), request, [&](const std::string& name) { return image.variable(name).has_value(); });
  const std::lock_guard lock(shared.mutex);
  if (lowered) shared.cache.store(digest, request, *lowered);
  return lowered;
}

Result<CUmodule> load(const std::string& ptx) {
  std::array<char, 512> log = {};
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  CUmodule module = nullptr;
  const Compiling compiling(ptx.size(), true);
  const CUresult status = with_room(
      [&] { return DRIVER(cuModuleLoadDataEx)(&module, ptx.c_str(), options.size(), options.data(), values.data()); });
  if (status == CUDA_SUCCESS) return module;
  const std::string_view reason = log.data();
  return failure(fmt::format("the driver refused its instrumented PTX with {} {}", Call().describe(status),
                             reason.substr(0, reason.find('\n'))));
}

// Tells the twin where the state and the original's variables are, and the original where the twin's functions are.
bool connect_variables(const std::shared_ptr<Twin>& twin, const Image& image, Context& context, uint64_t state) {
  bool complete = true;
  const auto original = [&](const std::string& name) {
    const auto found = image.variable(name);
    complete &= found.has_value();
    return found.value_or(Image::Variable{});
  };
  const auto own = [&](const std::string& name) {
    CUdeviceptr address = 0;
    size_t size = 0;
    complete &= DRIVER(cuModuleGetGlobal_v2)(&address, &size, twin->module, name.c_str()) == CUDA_SUCCESS;
    return Image::Variable{address, size};
  };
  const gpu::Lowered& lowered = twin->lowered;
  std::vector<uint64_t> link(gpu::link_variables);
  link[gpu::link_state] = state;
  link[gpu::link_first_site] = twin->first_site = context.add(twin);
  link[gpu::link_current_table] = context.current_table_pointer();
  for (const std::string& name : lowered.linked_variables) {
    const auto [address, size] = original(name);
    link.push_back(address);
    twin->variables.push_back({static_cast<int64_t>(address), static_cast<int64_t>(address + size)});
  }
  for (const std::string& name : lowered.copied_constants)
    twin->constants.push_back({original(name).address, own(name).address, own(name).size});
  for (const std::string& name : lowered.own_variables)
    adopt(Memory::global_variable, own(name).address, own(name).size, name);
  for (const gpu::Lowered::Slot& slot : lowered.function_slots) {
    uint64_t function = 0;
    const uint64_t from = own(slot.variable).address + slot.offset, to = original(slot.variable).address + slot.offset;
    complete = complete && context.read(&function, from, sizeof function) == CUDA_SUCCESS &&
               context.write(to, &function, sizeof function) == CUDA_SUCCESS;
  }
  return complete &&
         context.write(own("cuwhy_link").address, link.data(), link.size() * sizeof(uint64_t)) == CUDA_SUCCESS;
}

Result<std::shared_ptr<Twin>> build(Image& image, Context& context, gpu::Request request) {
  const Result<uint64_t> state = context.state_address();
  if (!state) return failure(state.error());
  adopt_variables(image, *image.parsed(), context);
  int driver_version = 0;
  DRIVER(cuDriverGetVersion)(&driver_version);
  request.newest_version = target::driver_for_cuda(driver_version).ptx;
  request.finds_usage = checks().races || checks().init;
  Result<gpu::Lowered> lowered = lowered_for(image, request);
  if (!lowered) return failure(lowered.error());
  const Result<CUmodule> module = load(std::exchange(lowered->ptx, {}));
  // Both are safer and slower. A full constant bank has no room for our few words.
  if (!module && !request.standard_calls) {
    request.standard_calls = request.constants_by_address = true;
    return build(image, context, request);
  }
  if (!module && request.tests_meetings && !lowered->suspects.empty()) {
    request.tests_meetings = false;
    return build(image, context, request).map([](const std::shared_ptr<Twin>& plainer) {
      plainer->lowered.meeting_obstacle = "the driver could not compile their tests";
      return plainer;
    });
  }
  if (!module) return failure(module.error());

  auto twin = std::make_shared<Twin>();
  twin->image = &image;
  twin->lowered = std::move(*lowered);
  twin->module = *module;
  if (!connect_variables(twin, image, context, *state))
    return failure("its instrumented copy could not be tied to the module's variables");
  return twin;
}

const Result<std::shared_ptr<Twin>>& whole_twin(Image& image, Context& context) {
  if (const auto found = image.whole_twins.find(context.id); found != image.whole_twins.end()) return found->second;
  gpu::Request request = {.constants_by_address = true, .tests_meetings = checks().sync};
  for (const ptx::Function& function : image.parsed()->functions)
    if (CUfunction original =
            function.is_kernel && function.has_body ? image.function(std::string(function.name)) : nullptr)
      request.kernels.push_back({std::string(function.name), register_limit(original)});
  Result<std::shared_ptr<Twin>> twin = build(image, context, request);
  if (twin) (*twin)->is_whole = true;
  return image.whole_twins[context.id] = std::move(twin);
}

bool is_rewritten_whole(Image& image) {
  if (!image.uses_function_addresses) image.uses_function_addresses = plan::uses_function_addresses(*image.parsed());
  return *image.uses_function_addresses;
}

// A kernel that has nothing to do with its module's function addresses gets twins of its own all the same.
bool needs_whole_twin(Image& image, const Kernel& kernel) {
  const ptx::Module& module = *image.parsed();
  const ptx::Function* function = is_rewritten_whole(image) ? module.find_function(kernel.name) : nullptr;
  if (!function) return false;
  const Result<plan::Reach> reach =
      plan::reach_of(module, std::array{static_cast<uint32_t>(function - module.functions.data())});
  return !reach || reach->uses_function_addresses();
}

gpu::Request request_for(const Kernel& kernel, CUfunction original, const Context& context, Purpose purpose) {
  // A block of any size can have this many. Blocks that wait for each other must all fit on the GPU, though.
  constexpr uint32_t for_tracking = 64;
  const bool tracks = purpose == Purpose::tracking;
  const bool may_take_more =
      tracks && !(*kernel.checked.at({context.id, Purpose::launch}))->twin->lowered.usage.waits_for_others;
  return {.kernels = {{kernel.name, std::max(register_limit(original), may_take_more ? for_tracking : 0)}},
          .constants_by_address = purpose == Purpose::graph,
          // No mistake of a user's can be in CUB's own barriers, and their tests slow its compilation greatly.
          .tests_meetings = checks().sync && !kernel.name.starts_with("_ZN3cub"),
          .tracks = tracks};
}

Result<std::shared_ptr<CheckedKernel>> make_checked(const Kernel& kernel, Context& context, Purpose purpose) {
  if (!checks().instruments()) return failure("no check of kernels is on");
  if (!kernel.image) return failure("cuwhy did not see it loaded");
  Image& image = *kernel.image;
  const std::lock_guard lock(image.mutex);
  if (!image.parsed()) return failure(image.parsed().error());
  const OwnWork work(context.handle);
  auto checked = std::make_shared<CheckedKernel>();
  checked->original = kernel.function();
  if (!checked->original) return failure("the driver cannot load it");
  if (kernel.is_library_kernel) checked->original_kernel = reinterpret_cast<CUkernel>(kernel.handle);
  note_function_of_kernel(checked->original, checked->original_kernel);
  checked->most_threads = function_attribute(checked->original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const Result<std::shared_ptr<Twin>> twin =
      needs_whole_twin(image, kernel) ? whole_twin(image, context)
                                      : build(image, context, request_for(kernel, checked->original, context, purpose));
  if (!twin) return failure(twin.error());
  checked->twin = *twin;
  const auto layout = std::ranges::find(checked->twin->lowered.kernels, kernel.name, &gpu::LoweredKernel::name);
  if (layout == checked->twin->lowered.kernels.end() ||
      DRIVER(cuModuleGetFunction)(&checked->function, checked->twin->module, kernel.name.c_str()) != CUDA_SUCCESS)
    return failure("the driver cannot load its instrumented copy");
  checked->layout = &*layout;
  Shared& shared = forever<Shared>();
  const std::lock_guard shared_lock(shared.mutex);
  shared.by_function[checked->function] = checked;
  return checked;
}

}  // namespace

const Result<std::shared_ptr<CheckedKernel>>& checked_version(Kernel& kernel, Context& context, Purpose purpose) {
  const std::lock_guard lock(kernel.mutex);
  const auto version = [&](Purpose wanted) -> const auto& {
    const std::pair key(context.id, wanted);
    const auto found = kernel.checked.find(key);
    return found != kernel.checked.end() ? found->second : kernel.checked[key] = make_checked(kernel, context, wanted);
  };
  const auto& usual = version(Purpose::launch);
  const bool serves =
      purpose == Purpose::launch || !usual || (purpose == Purpose::graph && (*usual)->twin->constants.empty());
  return serves ? usual : version(purpose);
}

std::string why_filtered_out(const Kernel& kernel) {
  const char* reason = facts::why_passed_over(kernel.name);
  if (!reason || !kernel.image) return reason ? reason : "";
  // The program then holds the twin's function addresses, which the original cannot call.
  const std::lock_guard lock(kernel.image->mutex);
  return kernel.image->parsed() && is_rewritten_whole(*kernel.image) ? "" : reason;
}

std::shared_ptr<CheckedKernel> checked_kernel_with(CUfunction function) {
  // The driver may give the handle of an unloaded twin to a function of the program's.
  if (kernel_of(function)) return nullptr;
  Shared& shared = forever<Shared>();
  const std::lock_guard lock(shared.mutex);
  const auto found = shared.by_function.find(function);
  return found == shared.by_function.end() ? nullptr : found->second.lock();
}

void prepare_variables(Image& image) {
  const std::shared_ptr<Context> context = this_context();
  const std::lock_guard lock(image.mutex);
  if (!context || !checks().instruments() || !image.parsed()) return;
  const OwnWork work(context->handle);
  adopt_variables(image, *image.parsed(), *context);
  if (is_rewritten_whole(image)) whole_twin(image, *context);
}

void update_attributes(CheckedKernel& kernel) {
  const uint64_t version = attributes_version;
  if (kernel.attributes_version == version) return;
  for (const CUfunction_attribute attribute :
       {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE}) {
    const int wanted = function_attribute(kernel.original, attribute);
    if (wanted != function_attribute(kernel.function, attribute))
      DRIVER(cuFuncSetAttribute)(kernel.function, attribute, wanted);
  }
  kernel.attributes_version = version;
}

// The copy goes into the launch's own stream, behind the write that the program has ordered before the launch.
void update_constants(Twin& twin, CUstream stream) {
  if (twin.constants.empty()) return;
  const std::lock_guard lock(twin.mutex);
  const uint64_t version = constants_version;
  if (twin.constants_version == version && twin.constants_stream == stream && stream != CU_STREAM_PER_THREAD) return;
  for (const Twin::Constant& constant : twin.constants)
    DRIVER(cuMemcpyDtoDAsync_v2)(constant.copy, constant.original, constant.size, stream);
  twin.constants_version = version;
  twin.constants_stream = stream;
}

void note_attributes_changed() { attributes_version++; }
void note_constants_changed() { constants_version++; }

void note_write_through(const Allocation* allocation) {
  if (allocation && allocation->memory == Memory::constant_variable) note_constants_changed();
}

}  // namespace cuwhy::checker
