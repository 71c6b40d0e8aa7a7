// A blur whose guard lets the last row of threads look one row below the image. On a bare GPU it seems to work.
#include <cstdio>
#include <vector>

__global__ void blur(const float* image, float* blurred, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  blurred[y * width + x] = (image[y * width + x] + image[(y + 1) * width + x]) / 2;
}

int main() {
  const int width = 640, height = 480;
  const size_t bytes = width * height * sizeof(float);
  std::vector<float> pixels(width * height, 1);
  float *image, *blurred;
  cudaMalloc(&image, bytes);
  cudaMalloc(&blurred, bytes);
  cudaMemcpy(image, pixels.data(), bytes, cudaMemcpyHostToDevice);
  blur<<<dim3(width / 16, height / 16), dim3(16, 16)>>>(image, blurred, width, height);
  cudaMemcpy(pixels.data(), blurred, bytes, cudaMemcpyDeviceToHost);
  printf("first pixel: %g\n", pixels[0]);
  cudaFree(image);
  cudaFree(blurred);
}
