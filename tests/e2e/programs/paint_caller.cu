// Calls paint.cu's function in a library that is linked, or with a second argument opened.
#include <dlfcn.h>

#include <cstdlib>

extern "C" [[gnu::weak]] int paint(int threads, const char* ending);

int main(int argc, char** argv) {
  if (argc == 2) return paint(atoi(argv[1]), "");
  void* library = dlopen(argv[2], RTLD_NOW);
  const int status = reinterpret_cast<decltype(&paint)>(dlsym(library, "paint"))(atoi(argv[1]), "");
  dlclose(library);
  return status;
}
