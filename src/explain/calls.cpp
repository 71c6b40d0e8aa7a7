#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr CallNote kRows[] = {
    {"cu*",
     "cudaErrorIllegalAddress cudaErrorMisalignedAddress cudaErrorLaunchFailure cudaErrorAssert "
     "cudaErrorIllegalInstruction cudaErrorHardwareStackError cudaErrorInvalidAddressSpace cudaErrorInvalidPc "
     "cudaErrorLaunchTimeout",
     "this call is only the messenger. Kernels run after their launch has returned, so a fault in one surfaces at a "
     "later call, and at every call after that."},
    {"cudaMallocHost cudaHostAlloc cudaHostRegister cuMemAllocHost cuMemHostAlloc cuMemHostRegister",
     "cudaErrorMemoryAllocation",
     "the host cannot pin that much of its own memory. The GPU's free memory has no bearing on it."},
    {"cudaMallocArray cudaMalloc3DArray cuArrayCreate cuArray3DCreate",
     "cudaErrorInvalidValue cudaErrorInvalidChannelDescriptor",
     "the extent, which is in elements, is 0 or over the texture limits that `cuwhy doctor` prints; or the format has "
     "three channels."},
    {"cudaMalloc* cuMemAlloc* cuMemCreate", "cudaErrorMemoryAllocation",
     "the GPU does not have that many bytes free. Print the size, since a negative int becomes an enormous one, and "
     "compare it with cudaMemGetInfo."},
    {"cudaMalloc* cuMemAlloc*", "cudaErrorInvalidValue",
     "the first argument must be the address of your pointer, and is null; or the flags are wrong; or, for the "
     "driver's call, the size is 0."},
    {"cudaMalloc* cudaFree cudaSetDevice cudaGetDevice* cuInit cuDeviceGet* cuCtxCreate",
     "cudaErrorInsufficientDriver cudaErrorNoDevice cudaErrorStubLibrary cudaErrorSystem* "
     "cudaErrorCompatNotSupportedOnDevice cudaErrorUnknown cudaErrorInitializationError",
     "the first call starts CUDA, and that failed; the arguments are not at fault. `cuwhy doctor` finds what is wrong "
     "with the machine."},
    {"cudaFree* cuMemFree*", "cudaErrorInvalidValue cudaErrorInvalidDevicePointer",
     "the pointer was freed before, points into the middle of an allocation, or came from another allocator: malloc, "
     "new, or the pinned or device twin of this one."},
    {"cudaMemcpyToSymbol* cudaMemcpyFromSymbol* cudaGetSymbol*", "cudaErrorInvalidSymbol",
     "pass the __device__ or __constant__ variable itself, without `&` or quotes. If you do, its file has no code for "
     "this GPU."},
    {"cudaMemcpyToSymbol* cudaMemcpyFromSymbol*", "cudaErrorInvalidValue",
     "the offset plus the count is more than the variable's size. For a variable that is a pointer, that size is 8 "
     "bytes."},
    {"cudaMemcpy3D* cuMemcpy3D*", "cudaErrorInvalidValue cudaErrorInvalidPitchValue",
     "the parameters were not zeroed first, a side has both an array and a pointer, or the extent does not fit. With a "
     "CUDA array the runtime counts the width in elements, and otherwise in bytes; a pitch is always in bytes."},
    {"cudaMemcpy2D* cudaMemset2D* cuMemcpy2D*", "cudaErrorInvalidValue cudaErrorInvalidPitchValue",
     "the width is more than a pitch, or the rows run past an allocation. Width and pitches are in bytes, and each "
     "side has its own pitch: the host's is usually the width."},
    {"cudaMemcpy* cuMemcpy*", "cudaErrorInvalidValue cudaErrorInvalidMemcpyDirection",
     "the count runs past the device allocation, a pointer is null or freed, or the direction does not fit the "
     "pointers. The destination comes first."},
    {"cudaMemset* cuMemset*", "cudaErrorInvalidValue",
     "the pointer is not device memory, or the count runs past its allocation."},
    {"cudaLaunch* cudaGetLastError cudaPeekAtLastError cuLaunch*",
     "cudaErrorInvalidConfiguration cudaErrorInvalidValue",
     "the launch has a size of 0, more than 1,024 threads a block, more than 65,535 blocks in y or z, or more than 48 "
     "KiB of dynamic shared memory without cudaFuncSetAttribute. cudaGetLastError also repeats any earlier call's "
     "failure."},
    {"cudaLaunch* cudaGetLastError cudaPeekAtLastError cuLaunch*", "cudaErrorLaunchOutOfResources",
     "the kernel's registers times the block's threads are more than 65,536; `nvcc -Xptxas -v` prints the first. Or "
     "packed arguments are larger than the kernel's parameters."},
    {"cudaLaunch* cudaGetLastError cudaPeekAtLastError cudaFunc* cuModuleLoad* cuLibrary*",
     "cudaErrorNoKernelImageForDevice cudaErrorInvalidDeviceFunction",
     "the kernel's file was built for other GPUs than this one. `cuwhy inspect` on the binary gives the flag to add."},
    {"cudaLaunch* cudaGetLastError cudaPeekAtLastError cuModuleLoad* cuLibrary* cuLinkAdd*",
     "cudaErrorUnsupportedPtxVersion", "the driver had to compile PTX whose `.version` is newer than it knows."},
    {"cudaLaunch* cuLaunch* cudaEventRecord* cuEventRecord* cudaStream* cuStream*", "cudaErrorInvalidResourceHandle",
     "the stream, event or function was destroyed, or was made while another device or context was current."},
    {"cudaFuncSetAttribute cuFuncSetAttribute", "cudaErrorInvalidValue",
     "the dynamic shared memory plus the kernel's static shared memory is more than this GPU gives a block."},
    {"cudaSetDevice cudaGetDeviceProperties cuDeviceGet", "cudaErrorInvalidDevice",
     "there is no GPU of that number among those that CUDA_VISIBLE_DEVICES leaves, which count from 0."},
    {"cudaEventElapsedTime cuEventElapsedTime", "cudaErrorNotReady",
     "an event has not happened yet. Call cudaEventSynchronize on the later one first."},
    {"cudaEventElapsedTime cuEventElapsedTime", "cudaErrorInvalidResourceHandle",
     "an event was never recorded, or was created with timing disabled."},
    {"cudaStreamQuery cudaEventQuery cuStreamQuery cuEventQuery", "cudaErrorNotReady",
     "the work is still running. That is no failure."},
    {"cudaStreamEndCapture cuStreamEndCapture", "cudaErrorStreamCapture*",
     "a call during the capture broke its rules, and that call's status says how; or a forked stream was not joined "
     "back."},
    {"cudaMalloc* cudaFree* cudaMemcpy cudaDeviceSynchronize cudaStreamSynchronize", "cudaErrorStreamCapture*",
     "a stream is being captured, and this call would wait for the GPU. Move it before the capture, or use its Async "
     "form on the captured stream."},
    {"cudaCreateTextureObject cuTexObjectCreate cudaCreateSurfaceObject",
     "cudaErrorInvalidValue cudaErrorInvalidFilterSetting cudaErrorInvalidNormSetting",
     "the descriptions were not zeroed first, the pointer or pitch lacks the texture alignment, the read mode does not "
     "suit the format, or a surface's array lacks cudaArraySurfaceLoadStore."},
    {"cudaHostGetDevicePointer cuMemHostGetDevicePointer", "cudaErrorInvalidValue",
     "the memory is not pinned. Allocate it with cudaHostAlloc, or register it."},
    {"cudaHostRegister cuMemHostRegister", "cudaErrorNotSupported cudaErrorInvalidValue",
     "the range is read-only, unmapped or pinned already; or this is a Jetson older than Xavier, which cannot register "
     "memory."},
    {"cudaMemPrefetchAsync cudaMemAdvise", "cudaErrorInvalidValue cudaErrorInvalidDevice",
     "the memory is not managed, or the device lacks concurrent managed access, as under WSL and on most Jetsons."},
    {"cuModuleLoad* cuLibraryLoad* cuLinkAdd*", "cudaErrorInvalidPtx",
     "the text is PTX, but does not compile. `cuwhy check` on it gives each mistake."},
    {"cuModuleLoad* cuLibraryLoad* cuLinkAdd*", "cudaErrorInvalidKernelImage cudaErrorInvalidSource",
     "the bytes are not recognised. The calls with `Data` in their names take the content, not a path, and PTX must "
     "end in a NUL and have no byte-order mark."},
    {"cuModuleGet* cuLibraryGet*", "cudaErrorSymbolNotFound",
     "the module has no such name. C++ names are mangled unless they are declared `extern \"C\"`."},
    {"cuMem* cuModule* cuLaunch* cuStream* cuEvent*", "cudaErrorDeviceUninitialized cudaErrorInitializationError",
     "this thread has no current context. Call cuInit, cuDevicePrimaryCtxRetain and cuCtxSetCurrent first."},
    {"cublasCreate cublasLtCreate", "CUBLAS_STATUS_NOT_INITIALIZED CUBLAS_STATUS_ALLOC_FAILED",
     "it starts CUDA and allocates a workspace, so it is the first to notice a full GPU, a driver that is too old or "
     "an earlier kernel's fault."},
    {"cublasSgemm* cublasDgemm* cublasHgemm* cublasCgemm* cublasZgemm* cublasGemm* cublasSgemv* cublasDgemv*",
     "CUBLAS_STATUS_INVALID_VALUE",
     "a leading dimension is less than its matrix's rows as stored: for gemm without transposes, lda >= m, ldb >= k "
     "and ldc >= m. For matrices stored by rows, swap A with B and m with n."},
    {"cublasGemm* cublasLtMatmul*", "CUBLAS_STATUS_NOT_SUPPORTED",
     "no routine takes this mix of types, transposes and alignment on this GPU."},
    {"cublasSetMatrix* cublasGetMatrix* cublasSetVector* cublasGetVector*", "CUBLAS_STATUS_MAPPING_ERROR",
     "the copy failed: its pointers are swapped or too short, or an earlier kernel has faulted. The source comes first "
     "here, unlike in cudaMemcpy."},
    {"cublas*", "CUBLAS_STATUS_EXECUTION_FAILED",
     "its kernel could not start or has faulted. Matrices must be device memory, while alpha and beta are host memory "
     "unless the pointer mode says otherwise."},
    {"cudnnCreate",
     "CUDNN_STATUS_NOT_INITIALIZED CUDNN_STATUS_INTERNAL_ERROR* CUDNN_STATUS_ALLOC_FAILED "
     "CUDNN_STATUS_EXECUTION_FAILED*",
     "it starts CUDA and loads cuDNN's kernels, so the GPU is full, the driver is too old, or this cuDNN is not for "
     "this GPU. If it seems to hang instead, the driver is compiling PTX: see `cuwhy explain jit-stall`."},
    {"cudnnConvolution* cudnnGetConvolution*", "CUDNN_STATUS_BAD_PARAM*",
     "the filter's channels times the groups differ from the input's, the data types differ, or the output is not the "
     "size that cudnnGetConvolution2dForwardOutputDim gives."},
    {"cudnnConvolution* cudnnGetConvolution* cudnnBackendFinalize", "CUDNN_STATUS_NOT_SUPPORTED*",
     "this algorithm or engine does not take the problem. Ask cuDNN's heuristics for one that does."},
    {"cudnnSetTensor* cudnnSetFilter*", "CUDNN_STATUS_BAD_PARAM* CUDNN_STATUS_NOT_SUPPORTED*",
     "a dimension or stride is 0 or less, there are too few dimensions (pad with 1s to four), or the tensor has 2^31 "
     "elements or more."},
    {"cudnnConvolution* cudnnBackendExecute cudnnRNN* cudnnBatchNormalization*", "CUDNN_STATUS_EXECUTION_FAILED*",
     "its kernel could not start or has faulted: a tensor or the workspace is host memory or too small, or this cuDNN "
     "has no code for the GPU."},
    {"nvjpegEncodeImage nvjpegEncodeYUV nvjpegEncodeRetrieveBitstream*", "NVJPEG_STATUS_EXECUTION_FAILED",
     "the image's channels are host memory, and must be device memory; or this nvJPEG has no code for the GPU. If "
     "NVIDIA's own sample fails too it is the second, as with the server build (sbsa) on a Jetson: run `cuwhy inspect` "
     "on the program."},
    {"nvjpegEncodeImage nvjpegEncodeYUV", "NVJPEG_STATUS_INVALID_PARAMETER",
     "nvjpegEncoderParamsSetSamplingFactors was not called, or a pitch is too small: for interleaved RGB it is 3 times "
     "the width."},
    {"nvjpegDecode*", "NVJPEG_STATUS_EXECUTION_FAILED NVJPEG_STATUS_INVALID_PARAMETER",
     "the output's channels must be device memory of the sizes that nvjpegGetImageInfo gives, and the JPEG data host "
     "memory. If they are, this nvJPEG may have no code for the GPU."},
    {"nvjpegCreate*", "NVJPEG_STATUS_ARCH_MISMATCH",
     "the hardware back end was asked for, and this GPU has no JPEG decoder. Use the default back end."},
    {"nvjpegCreate* nvjpegEncoder* nvjpegJpegStateCreate",
     "NVJPEG_STATUS_EXECUTION_FAILED NVJPEG_STATUS_NOT_INITIALIZED NVJPEG_STATUS_ALLOCATOR_FAILURE",
     "CUDA could not start, the GPU is full, or this nvJPEG has no code for it. `cuwhy doctor` tries all three."},
};

}  // namespace

std::span<const CallNote> call_notes() { return kRows; }

}  // namespace cuwhy::explain
