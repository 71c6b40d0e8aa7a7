// driver_api HOW IMAGE THREADS [KERNEL]: loads fill.cu's kernel and launches it on an array of 32.
#include <cuda.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

int main(int argc, char** argv) {
  const std::string how = argv[1];
  const char* name = argc > 4 ? argv[4] : "fill";
  std::ifstream file(argv[2], std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  CUcontext context;
  cuInit(0);
  cuCtxCreate(&context, nullptr, 0, 0);

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  if (how == "library") {
    CUlibrary library;
    cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    cuLibraryGetKernel(reinterpret_cast<CUkernel*>(&function), library, name);
  } else {
    if (how == "link") {
      CUlinkState link;
      void* cubin = nullptr;
      size_t size = 0;
      cuLinkCreate(0, nullptr, nullptr, &link);
      cuLinkAddData(link, CU_JIT_INPUT_PTX, image.data(), image.size() + 1, "fill", 0, nullptr, nullptr);
      cuLinkComplete(link, &cubin, &size);
      image.assign(static_cast<char*>(cubin), size);
      cuLinkDestroy(link);
    }
    how == "file" ? cuModuleLoad(&module, argv[2]) : cuModuleLoadData(&module, image.data());
    image.assign(image.size(), 'x');
    cuModuleGetFunction(&function, module, name);  // the lookup
  }

  struct {
    CUdeviceptr values;
    int value;
  } arguments = {0, 7};
  cuMemAlloc(&arguments.values, 32 * sizeof(int));
  size_t size = sizeof(CUdeviceptr) + sizeof(int);
  void* pointers[] = {&arguments.values, &arguments.value};
  void* packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    CU_LAUNCH_PARAM_END};
  const bool packs = how == "packed";
  cuLaunchKernel(function, 1, 1, 1, std::stoi(argv[3]), 1, 1, 0, nullptr, packs ? nullptr : pointers,
                 packs ? packed : nullptr);
  int last = 0;
  cuMemcpyDtoH(&last, arguments.values + 31 * sizeof(int), sizeof last);
  cuMemFree(arguments.values);
  if (module) cuModuleUnload(module);
  cuCtxDestroy(context);
  puts(last == 7 ? "ok" : "wrong result");
}
