// Arrays: rows of texels, one after another.
#include "cpu/driver/arrays.h"

#include <algorithm>
#include <bit>

#include "cpu/driver/memory.h"
#include "cpu/driver/streams.h"

namespace cuwhy::cpu {
namespace {

void check_shape(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const auto within = [&](size_t width, size_t height, size_t depth) {
    return shape.Width != 0 && shape.Width <= width && shape.Height <= height && shape.Depth <= depth;
  };
  const bool layered = (shape.Flags & CUDA_ARRAY3D_LAYERED) != 0;
  if ((shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0) {
    require(shape.Width == shape.Height && shape.Depth % 6 == 0 && shape.Depth != 0);
    return require(within(32768, 32768, layered ? 2046 * 6 : 6));
  }
  if (layered) return require(shape.Depth != 0 && within(32768, 32768, 2048));
  if (shape.Depth == 0) return require(within(131072, 65536, 0));
  require(shape.Height != 0 && (within(16384, 16384, 16384) || within(8192, 8192, 32768)));
}

CUarray create_array(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  const std::shared_ptr<Context> context = current_context();
  if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) unsupported("sparse arrays");
  auto array = std::make_shared<Array>(Array{shape, texel_format(shape.Format, shape.NumChannels), {}, context.get()});
  check_shape(shape);
  Image& image = array->image;
  image.size = {shape.Width, std::max<size_t>(shape.Height, 1), std::max<size_t>(shape.Depth, 1)};
  image.pitch = shape.Width * array->format.bytes();
  image.address = allocate({.kind = Allocation::Kind::array,
                            .size = image.pitch * image.size[1] * image.size[2],
                            .context = context.get(),
                            .device = context->device},
                           AddressSpace::Area::device)
                      .address;
  CUarray handle = forever<Arrays>().add(array);
  context->cleanups[handle] = [handle] { forever<Arrays>().remove(handle); };
  return handle;
}

void destroy_array(CUarray handle) {
  current_context();
  synchronize(*forever<Arrays>()[handle]->context);
  const std::shared_ptr<Array> array = forever<Arrays>().remove(handle);
  array->context->cleanups.erase(handle);
  release(array->image.address);
}

}  // namespace

TexelFormat texel_format(CUarray_format format, unsigned channels) {
  using Kind = TexelFormat::Kind;
  require(channels == 1 || channels == 2 || channels == 4);
  if (format >= CU_AD_FORMAT_UNSIGNED_INT8 && format <= CU_AD_FORMAT_UNSIGNED_INT32)
    return {Kind::unsigned_integer, 1U << (format - CU_AD_FORMAT_UNSIGNED_INT8), channels};
  if (format >= CU_AD_FORMAT_SIGNED_INT8 && format <= CU_AD_FORMAT_SIGNED_INT32)
    return {Kind::signed_integer, 1U << (format - CU_AD_FORMAT_SIGNED_INT8), channels};
  if (format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT)
    return {Kind::floating, format == CU_AD_FORMAT_HALF ? 2U : 4U, channels};
  if (format >= CU_AD_FORMAT_UNORM_INT8X1 && format <= CU_AD_FORMAT_SNORM_INT16X4) {
    const unsigned index = format - CU_AD_FORMAT_UNORM_INT8X1;
    return {index < 6 ? Kind::unsigned_integer : Kind::signed_integer, index / 3 % 2 + 1, 1U << index % 3, true};
  }
  require(format > CU_AD_FORMAT_FLOAT && format <= CU_AD_FORMAT_SNORM_INT16X4);
  unsupported("compressed, packed and video formats of arrays");
}

namespace api {

void cuArrayCreate_v2(CUarray* made, const CUDA_ARRAY_DESCRIPTOR* shape) {
  require(made != nullptr);
  *made = create_array({deref(shape).Width, shape->Height, 0, shape->Format, shape->NumChannels, 0});
}

void cuArray3DCreate_v2(CUarray* made, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  require(made != nullptr);
  *made = create_array(deref(shape));
}

void cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* shape, CUarray handle) {
  const CUDA_ARRAY3D_DESCRIPTOR whole = forever<Arrays>()[handle]->descriptor;
  deref(shape) = {whole.Width, whole.Height, whole.Format, whole.NumChannels};
}

void cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray handle) {
  deref(shape) = forever<Arrays>()[handle]->descriptor;
}

void cuArrayDestroy(CUarray handle) { destroy_array(handle); }

void cuMipmappedArrayCreate(CUmipmappedArray* made, const CUDA_ARRAY3D_DESCRIPTOR* described, unsigned levels) {
  CUDA_ARRAY3D_DESCRIPTOR shape = deref(described);
  require(made != nullptr);
  const bool deep = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) == 0;
  const unsigned most = std::bit_width(std::max({shape.Width, shape.Height, deep ? shape.Depth : 0, size_t{1}}));
  const auto halve = [](size_t& size) { size = size > 1 ? size / 2 : size; };
  auto array = std::make_shared<MipmappedArray>();
  while (array->levels.size() < std::clamp(levels, 1U, most)) {
    array->levels.push_back(create_array(shape));
    halve(shape.Width);
    halve(shape.Height);
    if (deep) halve(shape.Depth);
  }
  *made = forever<MipmappedArrays>().add(array);
}

void cuMipmappedArrayGetLevel(CUarray* found, CUmipmappedArray handle, unsigned level) {
  const std::shared_ptr<MipmappedArray> array = forever<MipmappedArrays>()[handle];
  require(level < array->levels.size());
  deref(found) = array->levels[level];
}

void cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  const std::shared_ptr<MipmappedArray> array = forever<MipmappedArrays>().remove(handle);
  std::ranges::for_each(array->levels, destroy_array);
}

}  // namespace api
}  // namespace cuwhy::cpu
