// Textures that cannot be made, and those that do not fit the kernel that reads them.
#include <cuda.h>

#include "scenario.cuh"

template <class T>
__global__ void sample(cudaTextureObject_t image, float* out) {
  *out = tex2D<T>(image, 1.5F, 0.5F);
}

// 0, 1, 2, ... in 4 rows of 128.
template <class T>
struct Image {
  Image() { resource.res.pitch2D = {values.data, cudaCreateChannelDesc<T>(), 128, 4, 128 * sizeof(T)}; }
  ~Image() {
    if (texture != 0) cudaDestroyTextureObject(texture);
  }

  // clang-format off
  bool make() {
    return !cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);  // <- odd_pitch invalid-texture <- pitch_in_elements invalid-texture <- filtered_integers invalid-texture <- normalized_words invalid-texture <- too_many_rows invalid-texture <- host_data invalid-texture
  }

  template <class As = T>
  bool reads_one() {
    sample<As><<<1, 1>>>(texture, out.data);  // <- other_format invalid-texture <- array_gone invalid-texture <- destroyed invalid-texture <- never_made invalid-texture <- linear_as_plane invalid-texture
    return out[0] == 1;
  }
  // clang-format on

  Counting<T> values{512};
  Counting<float> out{1};
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture = 0;
};

SCENARIO(odd_pitch) {
  Image<float> image;
  image.resource.res.pitch2D.width = 25;
  if (faulty) image.resource.res.pitch2D.pitchInBytes = 100;
  return image.make() && image.reads_one();
}

SCENARIO(pitch_in_elements) {
  Image<float> image;
  if (faulty) image.resource.res.pitch2D.pitchInBytes = 128;
  return image.make() && image.reads_one();
}

SCENARIO(filtered_integers) {
  Image<int> image;
  if (faulty) image.sampling.filterMode = cudaFilterModeLinear;
  image.make();
  return image.reads_one();
}

SCENARIO(normalized_words) {
  Image<int> image;
  if (faulty) image.sampling.readMode = cudaReadModeNormalizedFloat;
  return image.make() && image.reads_one();
}

SCENARIO(bytes_as_fractions) {
  Image<unsigned char> image;
  image.resource.res.pitch2D.height = 1;
  image.sampling.readMode = cudaReadModeNormalizedFloat;
  return image.make() && !image.reads_one<float>() && image.out[0] > 0;
}

SCENARIO(too_many_rows) {
  Image<float> image;
  image.resource.res.pitch2D.height += faulty;
  return image.make() && image.reads_one();
}

SCENARIO(host_data) {
  alignas(512) static float host[512];
  Image<float> image;
  if (faulty) image.resource.res.pitch2D.devPtr = host;
  return image.make() && !faulty && image.reads_one();
}

SCENARIO(three_channels) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = {32, 32, 32, faulty ? 0 : 32, cudaChannelFormatKindFloat};
  cudaMallocArray(&array, &format, 4, 4);  // <- three_channels invalid-texture
  const float4 texel = {};
  cudaMemcpy2DToArray(array, 0, 0, &texel, 16, 16, 1, cudaMemcpyHostToDevice);
  return cudaFreeArray(array) == cudaSuccess;
}

SCENARIO(too_wide) {
  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocArray(&array, &format, faulty ? 1 << 20 : 1 << 10, 4);  // <- too_wide invalid-texture
  return cudaFreeArray(array) == cudaSuccess;
}

SCENARIO(other_format) {
  Image<int> image;
  return image.make() && (faulty ? image.reads_one<float>() : image.reads_one());
}

SCENARIO(linear_as_plane) {
  Image<float> image;
  if (faulty)
    image.resource = {cudaResourceTypeLinear, {.linear = {image.values.data, cudaCreateChannelDesc<float>(), 64}}};
  return image.make() && image.reads_one();
}

SCENARIO(array_gone) {
  Image<float> image;
  cudaArray_t array = nullptr;
  cudaMallocArray(&array, &image.resource.res.pitch2D.desc, 128, 4);
  cudaMemcpy2DToArray(array, 0, 0, image.values.data, 512, 512, 4, cudaMemcpyDeviceToDevice);
  image.resource = {cudaResourceTypeArray, {.array = {array}}};
  image.make();
  if (faulty) cudaFreeArray(array);
  return image.reads_one() && !faulty && cudaFreeArray(array) == cudaSuccess;
}

SCENARIO(destroyed) {
  Image<float> image;
  image.make();
  if (faulty) cudaDestroyTextureObject(image.texture);
  const bool right = image.reads_one();
  if (faulty) image.texture = 0;
  return right;
}

SCENARIO(never_made) {
  Image<float> other, image;
  return other.make() && (faulty || image.make()) && image.reads_one();
}

__global__ void masked(cudaTextureObject_t mask, float* out) { *out = mask != 0 ? tex2D<float>(mask, 0, 0) : 7; }

SCENARIO(optional_texture) {
  Image<float> image;
  image.make();
  masked<<<1, 1>>>(0, image.out.data);
  return image.out[0] == 7;
}

int main(int argc, char** argv) { return run_scenario(argc, argv); }
