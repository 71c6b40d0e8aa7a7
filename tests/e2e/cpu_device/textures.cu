// Samples textures in each mode, and prints a line of values for each. textures.txt is its output on an H200.
#include <cstdio>
#include <vector>

constexpr int samples = 32, side = 4;
enum Lookup { flat, line, volume, layered, cube, gather, level, fetch };

__global__ void sample(cudaTextureObject_t texture, Lookup lookup, float scale, float* out) {
  const int i = threadIdx.x;
  const float x = (i * 37 % 32 * 0.0931F - 0.9F) * scale, y = (i * 11 % 32 * 0.0713F - 0.6F) * scale;
  const float z = (i * 7 % 32 * 0.0517F - 0.7F) * scale;
  switch (lookup) {
    case line: out[i] = tex1D<float>(texture, x); break;
    case flat: out[i] = tex2D<float>(texture, x, y); break;
    case volume: out[i] = tex3D<float>(texture, x, y, z); break;
    case layered: out[i] = tex2DLayered<float>(texture, x, y, i % 6); break;
    case cube: out[i] = texCubemap<float>(texture, x, y, z); break;
    case level: out[i] = tex2DLod<float>(texture, x, y, i * 0.11F - 0.3F); break;
    case fetch: out[i] = tex1Dfetch<float>(texture, i - 4); break;
    case gather: {
      const float4 four = tex2Dgather<float4>(texture, x, y, 0);
      out[i] = (four.x + 2 * four.y + 4 * four.z + 8 * four.w) / 15;
    }
  }
}

template <class T>
std::vector<T> texels(float largest) {
  std::vector<T> values(side * side * 6);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(largest * (i * 29 % 97) / 96);
  return values;
}

template <class T>
void fill(cudaArray_t array, std::vector<T> values) {
  cudaMemcpy3DParms copy{};
  cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array);
  copy.extent.height += copy.extent.height == 0;
  copy.extent.depth += copy.extent.depth == 0;
  copy.srcPtr = {values.data(), side * sizeof(T), side, side};
  copy.dstArray = array;
  copy.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&copy);
}

template <class T>
cudaResourceDesc array_of(cudaExtent extent, unsigned flags, float largest) {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
  cudaResourceDesc resource{};
  cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags);
  fill(resource.res.array.array, texels<T>(largest));
  return resource;
}

void show(const char* name, const cudaResourceDesc& resource, Lookup lookup, bool fractions = false) {
  static float* out = nullptr;
  if (out == nullptr) cudaMallocManaged(&out, samples * sizeof(float));
  for (int mode = 0; mode < (lookup == fetch ? 1 : 16); ++mode) {
    cudaTextureDesc rules{};
    rules.filterMode = rules.mipmapFilterMode = static_cast<cudaTextureFilterMode>(mode & 1);
    rules.normalizedCoords = mode >> 1 & 1;
    if ((lookup == cube || lookup == level) && rules.normalizedCoords == 0) continue;
    for (auto& axis : rules.addressMode) axis = static_cast<cudaTextureAddressMode>(mode >> 2);
    rules.readMode = fractions ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    rules.maxMipmapLevelClamp = 2;
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &resource, &rules, nullptr);
    sample<<<1, samples>>>(texture, lookup, rules.normalizedCoords != 0 ? 1 : side, out);
    printf("%s/%d/%d", name, mode, cudaDeviceSynchronize());
    for (int i = 0; i < samples; ++i) printf(" %.4f", out[i]);
    puts("");
    cudaDestroyTextureObject(texture);
  }
}

int main() {
  show("1d", array_of<float>({side, 0, 0}, 0, 1), line);
  show("2d", array_of<float>({side, side, 0}, 0, 1), flat);
  show("3d", array_of<float>({side, side, side}, 0, 1), volume);
  show("u8", array_of<unsigned char>({side, side, 0}, 0, 255), flat, true);
  show("s16", array_of<short>({side, side, 0}, 0, -32768), flat, true);
  show("layers", array_of<float>({side, side, 4}, cudaArrayLayered, 1), layered);
  show("cube", array_of<float>({side, side, 6}, cudaArrayCubemap, 1), cube);
  show("gather", array_of<float>({side, side, 0}, cudaArrayTextureGather, 1), gather);

  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc mipmaps{cudaResourceTypeMipmappedArray};
  cudaMallocMipmappedArray(&mipmaps.res.mipmap.mipmap, &format, {side, side, 0}, 3);
  for (int number = 0; number < 3; ++number) {
    cudaArray_t array = nullptr;
    cudaGetMipmappedArrayLevel(&array, mipmaps.res.mipmap.mipmap, number);
    fill(array, texels<float>(1.F / (number + 1)));
  }
  show("mipmaps", mipmaps, level);

  cudaResourceDesc linear{cudaResourceTypeLinear};
  linear.res.linear = {nullptr, format, 20 * sizeof(float)};
  cudaMalloc(&linear.res.linear.devPtr, 20 * sizeof(float));
  cudaMemcpy(linear.res.linear.devPtr, texels<float>(1).data(), 20 * sizeof(float), cudaMemcpyHostToDevice);
  show("linear", linear, fetch);
}
