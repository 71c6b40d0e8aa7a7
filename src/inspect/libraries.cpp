#include "inspect/libraries.h"

#include "image/root.h"

namespace cuwhy::inspect {
namespace {

constexpr Library kLibraries[] = {
    {"libcublas", "cuBLAS", "libcublas"},
    {"libcudart", "the CUDA runtime", "cuda-cudart"},
    {"libcudnn", "cuDNN", "libcudnn"},
    {"libcudss", "cuDSS", ""},
    {"libcufft", "cuFFT", "libcufft"},
    {"libcurand", "cuRAND", "libcurand"},
    {"libcusolver", "cuSOLVER", "libcusolver"},
    {"libcusparseLt", "cuSPARSELt", ""},
    {"libcusparse", "cuSPARSE", "libcusparse"},
    {"libcutensor", "cuTENSOR", ""},
    {"libnccl", "NCCL", ""},
    {"libnpp", "NPP", "libnpp"},
    {"libnvJitLink", "nvJitLink", "libnvjitlink"},
    {"libnvinfer", "TensorRT", "libnvinfer"},
    {"libnvjpeg2k", "nvJPEG2000", ""},
    {"libnvjpeg", "nvJPEG", "libnvjpeg"},
    {"libnvrtc", "NVRTC", "cuda-nvrtc"},
    {"libnvshmem", "NVSHMEM", ""},
};

}  // namespace

const Library* nvidia_library(const std::string& path) {
  const std::string file = image::file_name(path);
  for (const Library& library : kLibraries) {
    if (file.starts_with(library.prefix)) return &library;
  }
  return nullptr;
}

}  // namespace cuwhy::inspect
