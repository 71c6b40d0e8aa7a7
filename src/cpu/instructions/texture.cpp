// Texture and surface instructions.
#include <algorithm>

#include "cpu/instructions/floats.h"
#include "cpu/instructions/instructions.h"
#include "cpu/instructions/sampler.h"
#include "support/forever.h"

namespace cuwhy::cpu {
namespace {

struct Geometry {
  u32 dimensions;
  bool layered = false, cube = false;
};

Geometry take_geometry(Decoder& d) {
  constexpr std::array<Geometry, 7> geometries{
      {{1}, {2}, {3}, {1, true}, {2, true}, {3, false, true}, {3, true, true}}};
  return geometries[d.take_one({".1d", ".2d", ".3d", ".a1d", ".a2d", ".cube", ".acube"})];
}

// Looks up each lane's handle, which is mostly the one before.
class TextureFinder {
 public:
  const Texture& operator()(u64 handle) {
    if (!found_ || handle != handle_) found_ = forever<Textures>().find(handle_ = handle);
    if (!found_ || found_->levels.empty()) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
    return *found_;
  }

 private:
  u64 handle_ = 0;
  std::shared_ptr<const Texture> found_;
};

Values padded(Decoder& d, Values values, size_t count) {
  values.resize(count, d.constant(0));
  return values;
}

// The handle, the layer and three coordinates.
Values read_location(Decoder& d, const ptx::Operand& brackets, const Geometry& geometry, Type type) {
  if (brackets.kind != ptx::Operand::Kind::address || brackets.items.size() != 2) throw Unsupported{};
  Values values = d.ins(brackets.items[1], type);
  if (!geometry.layered) values.insert(values.begin(), d.constant(0));
  values.resize(1 + geometry.dimensions, d.constant(0));
  values.insert(values.begin(), d.in(brackets.items[0], Type::u64));
  return padded(d, values, 5);
}

struct Lookup {
  Geometry geometry;
  bool by_integers, by_gradient;
  std::optional<u32> gathered_channel;
};

// A lookup's operands: four results, the location, three offsets, then the level or two gradients of three.
enum LookupOperand : u32 { handle_at = 4, layer_at, position_at, offset_at = 9, detail_at = 12 };

float level_from_gradients(const Image& image, const float* gradients) {
  float longest = 0;
  for (const float* gradient : {gradients, gradients + 3}) {
    const auto scaled = [&](u32 axis) { return gradient[axis] * static_cast<float>(image.size[axis]); };
    longest = std::max(longest, std::hypot(scaled(0), scaled(1), scaled(2)));
  }
  return std::log2(longest);
}

const Op* run_lookup(const Op* op, Warp& warp) {
  const auto& lookup = *static_cast<const Lookup*>(op->data);
  TextureFinder find;
  for_each_lane(warp.mask, [&](u32 lane) {
    const auto bits = [&](u32 operand) { return warp.at<s32>(op->refs[operand])[lane]; };
    const Texture& texture = find(warp.at<u64>(op->refs[handle_at])[lane]);
    const Sampler sampler(texture, warp.grid->memory);
    SamplePoint point{.dimensions = lookup.geometry.dimensions,
                      .layer = static_cast<u32>(bits(layer_at)),
                      .cube = lookup.geometry.cube};
    for (u32 axis = 0; axis < point.dimensions; ++axis) {
      point.position[axis] = std::bit_cast<float>(bits(position_at + axis));
      point.offset[axis] = bits(offset_at + axis);
    }
    std::array<float, 6> detail{};
    for (u32 index = 0; index < (lookup.by_gradient ? 6 : 1); ++index)
      detail[index] = std::bit_cast<float>(bits(detail_at + index));
    if (lookup.by_gradient) detail[0] = level_from_gradients(texture.levels[0], detail.data());
    const Texel texel = lookup.gathered_channel ? sampler.gather(point, *lookup.gathered_channel)
                        : lookup.by_integers
                            ? sampler.fetch(point, {bits(position_at), bits(position_at + 1), bits(position_at + 2)})
                            : sampler.sample(point, detail[0]);
    for (u32 channel = 0; channel < texel.size(); ++channel) warp.at<u32>(op->refs[channel])[lane] = texel[channel];
  });
  return op + 1;
}

void deliver_texel(Decoder& d, const Values& results, const Values& texel) {
  const bool paired = d.type() == Type::f16x2;
  if (results.size() != (paired ? 2 : 4)) throw Unsupported{};
  for (size_t index = 0; index < results.size(); ++index) {
    if (!is_half(d.type())) {
      d.move(results[index], texel[index]);
    } else {
      d.map([](float low, float high) { return nearest_half(low) | nearest_half(high) << 16; }, results[index],
            paired ? Values{texel[2 * index], texel[2 * index + 1]} : Values{texel[index], d.constant(0)});
    }
  }
}

enum class Outside { trap, clamp, zero };

struct SurfaceAccess {
  Outside outside;
  bool stores;
  u32 element_size;
};

// Null for an access that is dropped. The first coordinate counts bytes.
char* surface_byte(const Warp& warp, const Image& image, std::array<s64, 3> at, s64 size, u32 texel, Outside outside) {
  if (at[0] % size != 0) throw Fault{CUDA_ERROR_MISALIGNED_ADDRESS};
  const std::array<s64, 3> last{static_cast<s64>(image.size[0] * texel) / size * size - size,
                                static_cast<s64>(image.size[1]) - 1, static_cast<s64>(image.size[2]) - 1};
  for (u32 axis = 0; axis < 3; ++axis) {
    if (at[axis] >= 0 && at[axis] <= last[axis]) continue;
    if (outside == Outside::trap) throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
    if (outside == Outside::zero || last[axis] < 0) return nullptr;
    at[axis] = std::clamp<s64>(at[axis], 0, last[axis]);
  }
  return image_byte(warp.grid->memory, image, at[0], at[1], at[2]);
}

// The operands are `count` elements, then the location.
const Op* run_surface(const Op* op, Warp& warp) {
  const auto& access = *static_cast<const SurfaceAccess*>(op->data);
  const Ref* const location = op->refs + op->count;
  const u32 size = access.element_size;
  TextureFinder find;
  for_each_lane(warp.mask, [&](u32 lane) {
    const auto at = [&](u32 index) -> s64 { return warp.at<s32>(location[index])[lane]; };
    const Texture& surface = find(warp.at<u64>(location[0])[lane]);
    char* const bytes = surface_byte(warp, surface.levels[0], {at(2), at(3), at(4) + at(1)}, op->count * size,
                                     surface.format.bytes(), access.outside);
    for (u32 index = 0; index < op->count; ++index) {
      char* const element = warp.at<char>(op->refs[index]) + lane * std::max(size, 4U);
      if (!access.stores) std::memset(element, 0, std::max(size, 4U));
      if (bytes == nullptr) continue;
      std::memcpy(access.stores ? bytes + index * size : element, access.stores ? element : bytes + index * size, size);
    }
  });
  return op + 1;
}

}  // namespace

void describe_tex(Decoder& d) {
  d.take_one({".v2", ".v4"});
  const u32 detail = d.take_any({".base", ".level", ".grad"}).value_or(0);
  const Lookup lookup{take_geometry(d), d.type(1) == Type::s32, detail == 2, d.take_any({".r", ".g", ".b", ".a"})};
  Values sources = read_location(d, d.operand(1), lookup.geometry, d.type(1));
  const auto append = [&](size_t index, Type type) {
    const Values three = padded(d, index < d.operand_count() ? d.ins(d.operand(index), type) : Values{}, 3);
    sources.insert(sources.end(), three.begin(), three.end());
  };
  const size_t offsets = 2 + detail;
  if (d.operand_count() > offsets && d.operand(d.operand_count() - 1).kind != ptx::Operand::Kind::vector)
    throw Unsupported{};
  append(offsets, Type::s32);
  append(detail != 0 ? 2 : d.operand_count(), Type::f32);
  if (lookup.by_gradient) append(3, Type::f32);

  Values texel(4);
  std::ranges::generate(texel, [&] { return d.temporary(Type::b32); });
  d.emit(run_lookup, texel, sources).data = d.keep(lookup);
  const bool with_residency = d.operand(0).kind == ptx::Operand::Kind::pair;
  deliver_texel(d, d.outs(with_residency ? d.operand(0).items[0] : d.operand(0), Type::b32), texel);
  if (with_residency) d.move(d.out(d.operand(0).items[1], Type::pred), d.constant(all_lanes));
}

void describe_query(Decoder& d) {
  const u32 axis = d.take_one({".width", ".height", ".depth", ".array_size", ".num_mipmap_levels"});
  const auto query = [axis](u64 handle, u32 level) -> u32 {
    TextureFinder find;
    const std::vector<Image>& levels = find(handle).levels;
    return axis == 4 ? levels.size() : levels[std::min<size_t>(level, levels.size() - 1)].size[std::min(axis, 2U)];
  };
  if (d.operand(1).items.empty()) throw Unsupported{};
  d.map<Style::scalar>(query, d.out(0, Type::b32),
                       {d.in(d.operand(1).items[0], Type::u64), d.take(".level") ? d.in(2, Type::u32) : d.constant(0)});
}

void describe_surface(Decoder& d) {
  d.take_one({".b"});
  d.take_any({".v2", ".v4"});
  d.take_any({".ca", ".cg", ".cs", ".cv", ".wb", ".wt"});
  const SurfaceAccess access{static_cast<Outside>(d.take_one({".trap", ".clamp", ".zero"})),
                             d.opcode() == ptx::Opcode::sust, ptx::size_of(as_unsigned(d.type()))};
  const Values location = read_location(d, d.operand(access.stores ? 0 : 1), take_geometry(d), Type::s32);
  Values elements = access.stores ? d.ins(d.operand(1), d.type()) : d.outs(d.operand(0), d.type());
  const u32 count = elements.size();
  if (!std::has_single_bit(count)) throw Unsupported{};
  if (access.stores) elements.insert(elements.end(), location.begin(), location.end());
  Op& op = access.stores ? d.emit(run_surface, {}, elements) : d.emit(run_surface, elements, location);
  op.count = count;
  op.data = d.keep(access);
}

}  // namespace cuwhy::cpu
