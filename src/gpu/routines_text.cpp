#include "gpu/routines_text.h"

asm(".pushsection .rodata\n"
    "cuwhy_routines_text: .incbin \"" CUWHY_ROUTINES_PTX
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char cuwhy_routines_text[];

namespace cuwhy::gpu {

std::string_view routines_text() { return cuwhy_routines_text; }

}  // namespace cuwhy::gpu
