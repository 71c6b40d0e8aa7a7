// Loads PTX in the way that its argument names, prints the driver's status, and goes on regardless.
#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string>

static std::string module_with(const std::string& body, const std::string& header = ".version 7.0\n.target sm_75\n") {
  return header + ".address_size 64\n.visible .entry k() {\n.reg .b32 r; .reg .b64 a;\n" + body + "\nret;\n}\n";
}

int main(int, char** argv) {
  const std::string way = argv[1], valid = module_with(""), invalid = module_with("add.u64 a, a, r;\nmov.u32 q, 1;");
  std::string wide = "\xff\xfe";
  for (const char c : valid + '\0') wide += {c, '\0'};
  const std::map<std::string, std::string> texts = {
      {"mistakes", invalid},
      {"log", invalid},
      {"library", invalid},
      {"linker", invalid},
      {"size-as-pointer", invalid},
      {"path", "kernels/blur.ptx"},
      {"no-nul", valid + "\xdd\xdd\x21"},
      {"mark", "\xef\xbb\xbf" + valid},
      {"utf16", wide},
      {"version", module_with("", ".version 9.9\n.target sm_75\n")},
      {"target", module_with("", ".version 8.8\n.target sm_121a\n")},
  };
  const std::string text = texts.count(way) ? texts.at(way) : valid;

  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  if (way != "no-context") cuCtxSetCurrent(context);

  char log[500] = {};
  unsigned size = sizeof log;
  CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  if (way == "unknown-option") names[1] = static_cast<CUjit_option>(500);
  if (way == "size-as-pointer") values[1] = &size, values[0] = nullptr;

  CUresult status;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  if (way == "library") {
    CUlibrary library;
    CUkernel kernel;
    status = cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (status == CUDA_SUCCESS) status = cuLibraryGetKernel(&kernel, library, "k");
  } else if (way == "linker") {
    CUlinkState link;
    cuLinkCreate(0, nullptr, nullptr, &link);
    status = cuLinkAddData(link, CU_JIT_INPUT_PTX, const_cast<char*>(text.c_str()), text.size() + 1, "k", 0, nullptr,
                           nullptr);
  } else {
    status = cuModuleLoadDataEx(&module, text.c_str(), 2, way == "null-options" ? nullptr : names, values);
    cuModuleGetFunction(&function, module, "k");
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  }
  printf("%d\n%s\n%s\n", status, log, status == CUDA_SUCCESS ? "ok" : "refused");
}
