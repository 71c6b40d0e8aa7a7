// The rest of streams and events is in forwards.txt.
#include "cudart/runtime.h"

namespace cuwhy::cudart::api {

void cudaStreamCreate(cudaStream_t* made) { CU(cuStreamCreate, made, CU_STREAM_DEFAULT); }

void cudaEventCreate(cudaEvent_t* made) { CU(cuEventCreate, made, CU_EVENT_DEFAULT); }

}  // namespace cuwhy::cudart::api
