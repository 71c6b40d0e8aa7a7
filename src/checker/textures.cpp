#include "checker/textures.h"

#include <fmt/format.h>

#include "checker/failures.h"
#include "checker/transfers.h"
#include "support/forever.h"
#include "support/text.h"

namespace cuwhy::checker {
namespace {

using facts::CallFault;
using plan::TextureUse;

constexpr size_t most_remembered = 65536;

struct Texture {
  TextureData data;
  AllocationRef memory;  // null unless it is the program's own
  Sampling sampling;
  Call made, destroyed;
};

struct Textures {
  std::mutex mutex;
  std::map<std::tuple<CUcontext, bool, uint64_t>, Texture> objects;  // surfaces are numbered apart
  std::map<const void*, Texture> references;
  std::map<std::tuple<CUcontext, const Image*, std::string>, const void*> reference_named;
};
constinit std::atomic<bool> any_texture = false;

AllocationMap& map_of(const TextureData& data) { return data.is_array() ? arrays() : allocations(); }

void attach(Texture& texture, const TextureData& data) {
  const AllocationRef owner = map_of(data).find(data.address);
  const bool is_followed = owner && owner->is_live() && owner->allocated.stack &&
                           owner->memory != facts::Memory::virtual_mapping && owner->memory != facts::Memory::graph;
  texture.data = data;
  texture.memory = is_followed ? owner : nullptr;
  texture.made = this_call();
  if (!data.is_array()) return;
  const std::optional<ArrayShape> shape =
      data.type == CU_RESOURCE_TYPE_ARRAY ? shape_of_array(data.address) : std::nullopt;
  texture.sampling.format = shape ? std::optional(shape->format) : std::nullopt;
}

// Whether the hardware gives a fetch integers, rather than floats.
std::optional<bool> gives_integers(const Sampling& sampling) {
  if (!sampling.format || *sampling.format > CU_AD_FORMAT_FLOAT) return std::nullopt;
  if (*sampling.format >= CU_AD_FORMAT_HALF) return false;
  if (element_bytes(*sampling.format, 1) == 4) return true;
  return sampling.flags ? std::optional((*sampling.flags & CU_TRSF_READ_AS_INTEGER) != 0) : std::nullopt;
}

// "{}" stands for the texture's name.
struct Misuse {
  const char *what, *help;
};

std::optional<Misuse> misuse_of_format(const Texture& texture, const TextureUse& use) {
  if (texture.data.type == CU_RESOURCE_TYPE_LINEAR && !use.in_one_dimension)
    return Misuse{"reads {} with several coordinates, but it is made of linear memory",
                  "read it with tex1Dfetch, or make it of a CUDA array or of pitched memory"};
  const std::optional<bool> integers = gives_integers(texture.sampling);
  if (!integers || use.is_surface) return std::nullopt;
  if (*integers && !use.as_integers)
    return Misuse{"reads {} as floats, but it gives integers",
                  "fetch the type that it holds; or, for 8 or 16 bits, set cudaReadModeNormalizedFloat"};
  if (!*integers && !use.as_floats)
    return Misuse{"reads {} as integers, but it gives floats",
                  "fetch floats; or give it an integer format and cudaReadModeElementType (CU_TRSF_READ_AS_INTEGER)"};
  if (*integers && texture.sampling.filter == CU_TR_FILTER_MODE_LINEAR && texture.data.type != CU_RESOURCE_TYPE_LINEAR)
    return Misuse{"reads {} with linear filtering, which needs floats", "filter by point, or hold floats"};
  return std::nullopt;
}

void report_use(const LaunchRecord& launch, const TextureUse& use, const Misuse& misuse, CallFault fault = {}) {
  const char* noun = use.is_surface ? "surface" : "texture";
  const std::string name = use.reference.empty() ? fmt::format("the {} in {{parameter}}", noun)
                                                 : fmt::format("the {} `{}`", noun, demangled(use.reference));
  fault.message =
      fmt::format("kernel `{}` {}", short_name(launch.kernel->name), fmt::format(fmt::runtime(misuse.what), name));
  fault.help = misuse.help;
  fault.launch = launch.as_fact();
  if (use.reference.empty()) fault.parameter = {use.parameter, use.offset, launch.parameters()[use.parameter].size > 8};
  report_texture(std::move(fault));
}

CallFault pointing_at(const Call& call, const char* note) { return {.notes = {note}, .earlier = call.as_fact()}; }

void check_use(const LaunchRecord& launch, const TextureUse& use, const Texture& texture) {
  if (texture.destroyed.stack) {
    return report_use(launch, use, {"uses {}, which has been destroyed", "destroy it after its last launch"},
                      pointing_at(texture.destroyed, "it was destroyed"));
  }
  const char* origin = use.reference.empty() ? "the object was made" : "the reference was bound";
  const AllocationRef now = texture.memory ? map_of(texture.data).find(texture.memory->address) : nullptr;
  const bool is_same = now && now->id == texture.memory->id;
  if (texture.memory && !(is_same && now->is_live())) {
    CallFault fault = pointing_at(texture.made, origin);
    fault.array = (is_same ? now : texture.memory)->as_fact();
    // A reference stays bound through launches that have no use for it.
    if (use.is_needed || use.reference.empty())
      report_use(
          launch, use,
          {"uses {}, whose array has been freed", "a texture holds no copy: keep the array as long as it is used"},
          std::move(fault));
  } else if (const std::optional<Misuse> misuse = misuse_of_format(texture, use)) {
    report_use(launch, use, *misuse, pointing_at(texture.made, origin));
  }
}

const std::vector<TextureUse>& uses_of(Kernel& kernel) {
  std::call_once(kernel.first_look_at_textures, [&] {
    const std::lock_guard lock(kernel.image->mutex);
    const Result<ptx::Module>& module = kernel.image->parsed();
    if (const ptx::Function* function = module ? module->find_function(kernel.name) : nullptr)
      kernel.textures = plan::texture_uses(*module, *function);
  });
  return kernel.textures;
}

void check_object(const LaunchRecord& launch, const TextureUse& use, const Textures& textures) {
  if (use.parameter >= launch.parameters().size()) return;
  const uint64_t handle = launch.word_at(use.parameter, use.offset);
  if (const auto found = textures.objects.find({current_context(), use.is_surface, handle});
      found != textures.objects.end())
    return check_use(launch, use, found->second);
  if (handle == 0 && use.is_needed && !has_reported_texture() && !blame_failed_call(handle))
    report_use(launch, use, {"uses {}, which is 0", "make the object before the launch, and pass it by value"});
}

void check_reference(const LaunchRecord& launch, const TextureUse& use, const Textures& textures) {
  const auto named = textures.reference_named.find({current_context(), launch.kernel->image.get(), use.reference});
  if (named != textures.reference_named.end() && textures.references.at(named->second).data.address != 0)
    return check_use(launch, use, textures.references.at(named->second));
  if (use.is_needed && !has_reported_texture())
    report_use(launch, use,
               {"uses {}, which is not bound", "bind it before the launch, in the module that has the kernel"});
}

template <class Work>
void with_textures(Work work) {
  any_texture = true;
  Textures& textures = forever<Textures>();
  const std::lock_guard lock(textures.mutex);
  work(textures);
}

}  // namespace

void note_texture_object(uint64_t handle, const TextureData& data, std::optional<Sampling> sampling, bool has_view) {
  Texture texture = {.sampling = sampling.value_or(Sampling())};
  attach(texture, data);
  if (has_view) texture.sampling.format.reset();
  with_textures([&](Textures& textures) {
    if (textures.objects.size() == most_remembered) textures.objects.clear();
    textures.objects[{current_context(), !sampling, handle}] = std::move(texture);
  });
}

void note_texture_object_destroyed(uint64_t handle, bool is_surface) {
  with_textures([&](Textures& textures) {
    if (const auto found = textures.objects.find({current_context(), is_surface, handle});
        found != textures.objects.end())
      found->second.destroyed = this_call();
  });
}

void note_reference(const void* handle, CUmodule module, const char* name) {
  const std::shared_ptr<Image> image = image_of(module);
  with_textures([&](Textures& textures) {
    textures.reference_named[{current_context(), image.get(), name}] = handle;
    textures.references.try_emplace(handle);
  });
}

void note_reference_bound(const void* handle, const TextureData& data) {
  with_textures([&](Textures& textures) { attach(textures.references[handle], data); });
}

void change_reference(const void* handle, const std::function<void(Sampling&)>& change) {
  with_textures([&](Textures& textures) { change(textures.references[handle].sampling); });
}

void check_textures(const LaunchRecord& launch) {
  // A kernel with references is never a checked one.
  if (!checks().calls || !launch.kernel->image || (launch.checked && !any_texture)) return;
  for (const TextureUse& use : uses_of(*launch.kernel))
    with_textures([&](const Textures& textures) {
      (use.reference.empty() ? check_object : check_reference)(launch, use, textures);
    });
}

}  // namespace cuwhy::checker
