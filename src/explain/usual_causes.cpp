#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr UsualCauses kRows[] = {
    {"cudaSuccess CUBLAS_STATUS_SUCCESS CUDNN_STATUS_SUCCESS NVJPEG_STATUS_SUCCESS",
     "None. A launch or an asynchronous call only queues work, which can still fail later."},
    {"cudaErrorInvalidValue",
     "A null pointer, a size of zero or a flag that does not exist.\n"
     "A copy or a fill that runs past its allocation, or whose direction does not fit its pointers.\n"
     "A launch with too many threads, or with more shared memory than the kernel has asked for."},
    {"cudaErrorMemoryAllocation",
     "The size is larger than meant: a negative int, or an element's size multiplied in twice.\n"
     "Another process, or a framework's pool in this one, holds the memory; nvidia-smi shows who.\n"
     "A leak in a loop. On a Jetson, the host's programs use the same memory."},
    {"cudaErrorInitializationError",
     "The process was forked after CUDA had started; start workers with `spawn` instead.\n"
     "A driver call was made before cuInit.\n"
     "The driver is not sound: run `cuwhy doctor`."},
    {"cudaErrorCudartUnloading",
     "CUDA is called from the destructor of a global, after it has shut down. Free things before main returns."},
    {"cudaErrorProfiler*",
     "A profiler is attached that does not allow this call, or an old program starts or stops profiling twice."},
    {"cudaErrorInvalidConfiguration",
     "More than 1,024 threads in a block, or more than 65,535 blocks in y or z.\n"
     "A grid of size 0, from an empty input or from n / 256 rounded down.\n"
     "The grid and the block are swapped."},
    {"cudaErrorInvalidPitchValue", "The pitch is smaller than the width; both are in bytes."},
    {"cudaErrorInvalidSymbol cudaErrorSymbolNotFound",
     "A __device__ variable is given as `&variable` or as a string, where the variable itself is meant.\n"
     "A kernel is looked up by its C++ name; declare it `extern \"C\"`, or use the mangled name.\n"
     "The module has no code for this GPU: run `cuwhy inspect`."},
    {"cudaErrorInvalidHostPointer cudaErrorInvalidDevicePointer",
     "The pointer is of the other kind, or was freed. Current releases give cudaErrorInvalidValue instead."},
    {"cudaErrorInvalidTexture cudaErrorInvalidTextureBinding cudaErrorInvalidSurface",
     "A texture or surface reference is not bound, or not known. CUDA 12 removed references; use objects."},
    {"cudaErrorInvalidChannelDescriptor",
     "Three channels, channels of different sizes, or a format that the array does not have."},
    {"cudaErrorInvalidMemcpyDirection",
     "The kind is not a cudaMemcpyKind, or cannot be right, such as device to host for a copy to a symbol."},
    {"cudaErrorAddressOfConstant cudaErrorTextureFetchFailed cudaErrorTextureNotBound cudaErrorSynchronizationError "
     "cudaErrorMixedDeviceExecution cudaErrorNotYetImplemented cudaErrorMemoryValueTooLarge "
     "cudaErrorPriorLaunchFailure CUDA_ERROR_CONTEXT_ALREADY_CURRENT",
     "Current releases never give it. If you see this number, it is another library's, or from before CUDA 10.1 "
     "renumbered the statuses."},
    {"cudaErrorInvalidFilterSetting cudaErrorInvalidNormSetting",
     "Linear filtering of integers needs cudaReadModeNormalizedFloat, which only 8-bit and 16-bit integers allow."},
    {"cudaErrorStubLibrary", "A folder named `stubs` is on the loader's path. It is only for linking."},
    {"cudaErrorInsufficientDriver cudaErrorCallRequiresNewerDriver",
     "There is no driver at all, as in a container started without `--gpus all`.\n"
     "The program was built with a newer CUDA than the driver's; `cuwhy doctor` shows both."},
    {"cudaErrorDuplicate*",
     "Two source files define a device variable, texture or surface of this name. Make one `static`."},
    {"cudaErrorDevicesUnavailable cudaErrorDeviceAlreadyInUse",
     "The GPU is in an exclusive or prohibited compute mode, and another process or thread has it.\n"
     "Its memory is too full for a context."},
    {"cudaErrorIncompatibleDriverContext cudaErrorDeviceUninitialized cudaErrorContextIsDestroyed",
     "No context is current in this thread: call cuCtxSetCurrent, or in PyCUDA `context.push()`.\n"
     "The context was destroyed, for instance by cudaDeviceReset, or belongs to another library."},
    {"cudaErrorMissingConfiguration", "A __global__ function was called through a pointer, without <<<...>>>."},
    {"cudaErrorLaunchMaxDepthExceeded cudaErrorSyncDepthExceeded cudaErrorLaunchPendingCountExceeded",
     "Kernels launch kernels past a limit. Launch fewer, or raise it with cudaDeviceSetLimit."},
    {"cudaErrorLaunchFileScoped* cudaErrorLaunchIncompatibleTexturing",
     "The kernel uses a texture or surface reference where only objects work."},
    {"cudaErrorInvalidDeviceFunction cudaErrorNoKernelImageForDevice",
     "The program, or a library, was not built for this GPU and has no PTX for an older one; `cuwhy inspect` shows "
     "which.\n"
     "On a Jetson, a library is the build for Arm servers (sbsa).\n"
     "CUDA_FORCE_PTX_JIT=1 is set, and hides the machine code."},
    {"cudaErrorNoDevice",
     "CUDA_VISIBLE_DEVICES hides every GPU.\n"
     "The kernel module is not loaded, or the container was not given the GPU; `cuwhy doctor` says which."},
    {"cudaErrorInvalidDevice",
     "The number is not below cudaGetDeviceCount. CUDA_VISIBLE_DEVICES renumbers the GPUs from 0."},
    {"cudaErrorDeviceNotLicensed", "The virtual machine cannot reach its vGPU license server; see `nvidia-smi -q`."},
    {"cudaErrorSoftwareValidityNotEstablished cudaErrorStartupFailure cudaErrorSharedObject* "
     "cudaErrorJitCompilerNotFound",
     "Files of the driver, such as libnvidia-ptxjitcompiler, are missing, damaged or of another version. Reinstall it, "
     "or give the container all of them."},
    {"cudaErrorInvalidKernelImage cudaErrorInvalidSource",
     "A file's path was passed in place of its content, or the file was read as text and cut at a NUL.\n"
     "PTX starts with a byte-order mark, or is UTF-16.\n"
     "The cubin is for another GPU, or from a newer major release than the driver."},
    {"cudaErrorMapBufferObjectFailed cudaErrorUnmapBufferObjectFailed cudaErrorInvalidGraphicsContext",
     "The graphics context is not current in this thread, or is on another GPU, as on a laptop with two.\n"
     "An IPC handle is opened after its owner freed the memory or ended."},
    {"cudaErrorArrayIsMapped cudaErrorAlreadyMapped cudaErrorAlreadyAcquired cudaErrorNotMapped*",
     "Calls to map and unmap a resource are not paired.\n"
     "A buffer is asked for as an array, or an image as a pointer."},
    {"cudaErrorECCUncorrectable cudaErrorNvlinkUncorrectable cudaErrorContained cudaErrorExternalDevice "
     "CUDA_ERROR_KEY_ROTATION",
     "A fault of the hardware or its link, or an invalid access to a peer's memory. Look for `Xid` in dmesg, and "
     "restart the process."},
    {"cudaErrorUnsupportedLimit cudaErrorUnsupportedExecAffinity cudaErrorNotSupported",
     "This GPU or platform lacks the feature, as Jetsons, WSL and virtual GPUs lack some; ask cudaDeviceGetAttribute "
     "first.\n"
     "On a Jetson, the user is not in the group `video`."},
    {"cudaErrorPeerAccess* cudaErrorTooManyPeers",
     "Access is enabled once for each direction, and only where cudaDeviceCanAccessPeer allows it. Having enabled it "
     "twice is harmless."},
    {"cudaErrorInvalidPtx",
     "The PTX has a mistake, a character that is not ASCII, or `.address_size 32`; `cuwhy check` finds the line.\n"
     "Its `.target` is newer than the GPU, or a kernel needs too much shared memory."},
    {"cudaErrorUnsupportedPtxVersion",
     "The toolkit is newer than the driver, and there is no machine code for this GPU. Build with `-arch=native`, or "
     "update the driver."},
    {"cudaErrorJitCompilationDisabled", "CUDA_DISABLE_PTX_JIT is set, and there is no machine code for this GPU."},
    {"cudaErrorUnsupportedDevSideSync cudaErrorCdp*",
     "Device code calls cudaDeviceSynchronize, which CUDA 12 removed, or mixes code built for both kinds of dynamic "
     "parallelism.\n"
     "MPS does not allow launches from the device."},
    {"cudaErrorFileNotFound", "The module's path is relative to another folder than the current one."},
    {"cudaErrorOperatingSystem cudaErrorNotPermitted",
     "A sandbox, or a limit such as `ulimit -l` or `ulimit -v`, refuses what the driver needs.\n"
     "CUDA is called from a stream's callback, where it must not be."},
    {"cudaErrorInvalidResourceHandle",
     "A stream or event was destroyed, never created, or belongs to another device or context.\n"
     "An event is timed before it has been recorded."},
    {"cudaErrorIllegalState cudaErrorLossyQuery",
     "Calls come in the wrong order, such as ending a capture that never began.\n"
     "A graph is queried without room for its edges' data."},
    {"cudaErrorNotReady cudaErrorTimeout",
     "The work has not finished yet. From a query this is an answer, not an error."},
    {"cudaErrorIllegalAddress",
     "An earlier kernel went outside an array, or used a null, freed or host pointer. The call that reports it is "
     "innocent.\n"
     "Every later call fails too. `cuwhy run` gives the kernel and the line."},
    {"cudaErrorLaunchOutOfResources",
     "The block's threads need more registers than there are: use fewer threads, or __launch_bounds__. -G makes this "
     "likelier.\n"
     "With the driver API, the arguments are too many or too large, such as an int64 for an int."},
    {"cudaErrorLaunchTimeout",
     "The GPU also drives a display, whose watchdog ends a kernel after a few seconds. The kernel is too long, or "
     "never ends."},
    {"cudaErrorSetOnActiveProcess", "The device's flags are set after its first use."},
    {"cudaErrorAssert",
     "An assert in an earlier kernel failed, and printed its line to stderr. In PyTorch it is mostly an index or a "
     "label that is out of range."},
    {"cudaErrorHostMemory*", "cudaHostRegister and cudaHostUnregister are not paired, or two ranges share a page."},
    {"cudaErrorHardwareStackError cudaErrorIllegalInstruction cudaErrorInvalidPc",
     "Recursion went deeper than the stack; raise cudaLimitStackSize.\n"
     "A kernel called a function pointer or virtual function that was made on the host, or overran a local array."},
    {"cudaErrorMisalignedAddress",
     "An earlier kernel cast a pointer to a wider type, such as float4, at an offset that is not a multiple of its "
     "size. `cuwhy run` gives the line."},
    {"cudaErrorInvalidAddressSpace",
     "An earlier kernel used an atomic on a local variable, or gave an instruction a pointer into the wrong kind of "
     "memory."},
    {"cudaErrorLaunchFailure",
     "An earlier kernel went outside its shared or local memory, or ran `trap`. `cuwhy run` gives the line.\n"
     "If it comes at random in a correct program, look for `Xid` in dmesg."},
    {"cudaErrorCooperativeLaunchTooLarge",
     "All blocks must be resident at once: size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor."},
    {"cudaErrorTensorMemoryLeak", "A path through the kernel skips tcgen05.dealloc."},
    {"cudaErrorSystemNotReady", "Fabric Manager is not running on a machine with NVSwitches."},
    {"cudaErrorSystemDriverMismatch cudaErrorCompatNotSupportedOnDevice",
     "The driver was updated, and the old kernel module is still loaded: reboot.\n"
     "A container's libcuda from a folder `compat` hides the host's; `cuwhy doctor` says which."},
    {"cudaErrorMps*",
     "The MPS daemon is not running, is full, belongs to another user, or has another CUDA_MPS_PIPE_DIRECTORY. Its log "
     "says which."},
    {"cudaErrorStreamCapture* cudaErrorCapturedEvent",
     "Code inside a capture synchronizes, calls cudaMalloc or uses the default stream. That spoils the capture, and "
     "later calls only echo it.\n"
     "A stream that joined the capture through an event is not joined back before its end."},
    {"cudaErrorGraphExecUpdateFailure",
     "The new graph differs in shape, not only in parameters. Instantiate it afresh."},
    {"cudaErrorInvalidClusterSize",
     "The grid is not a multiple of the cluster, or the cluster has more than 8 blocks without asking for that."},
    {"cudaErrorFunctionNotLoaded", "Lazy loading has not loaded the function yet: call cuFuncLoad."},
    {"cudaErrorInvalidResourceType cudaErrorInvalidResourceConfiguration",
     "The multiprocessors are split for a green context in a way that this GPU does not allow."},
    {"cudaErrorUnknown",
     "The module nvidia_uvm is missing, or broken by a suspend; `cuwhy doctor` checks it.\n"
     "The GPU has failed: look for `Xid` in dmesg."},
    {"CUBLAS_STATUS_NOT_INITIALIZED CUDNN_STATUS_NOT_INITIALIZED NVJPEG_STATUS_NOT_INITIALIZED",
     "The handle was never created, or creating it failed unnoticed.\n"
     "The GPU's memory is full, an earlier kernel has faulted, or the driver is too old for this library."},
    {"CUBLAS_STATUS_ALLOC_FAILED CUDNN_STATUS_ALLOC_FAILED CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED "
     "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED NVJPEG_STATUS_ALLOCATOR_FAILURE",
     "A framework's pool or another process holds the memory.\n"
     "Handles are created in a loop and never destroyed.\n"
     "An earlier kernel has faulted, after which every allocation fails."},
    {"CUBLAS_STATUS_INVALID_VALUE",
     "A leading dimension is too small. cuBLAS stores matrices by columns, so it is at least the number of rows.\n"
     "A size is negative, or a pointer is null. cuBLAS prints which parameter it was."},
    {"CUBLAS_STATUS_ARCH_MISMATCH CUDNN_STATUS_ARCH_MISMATCH CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH "
     "NVJPEG_STATUS_ARCH_MISMATCH",
     "This release of the library does not support the GPU; `cuwhy inspect` shows what it carries.\n"
     "The data type or back end needs newer hardware, as bfloat16, FP8 and the hardware JPEG decoder do."},
    {"CUBLAS_STATUS_MAPPING_ERROR CUDNN_STATUS_MAPPING_ERROR",
     "A host and a device pointer are swapped, or the copy is larger than the allocation.\n"
     "An earlier kernel has faulted, or the handle belongs to another device."},
    {"CUBLAS_STATUS_EXECUTION_FAILED CUDNN_STATUS_EXECUTION_FAILED* NVJPEG_STATUS_EXECUTION_FAILED",
     "The library has no code for this GPU: it is too old, or on a Jetson it is the build for Arm servers. `cuwhy "
     "inspect` tells.\n"
     "It was given host memory, or a buffer smaller than the sizes say.\n"
     "An earlier kernel has faulted. `cuwhy run` names the failure underneath."},
    {"CUBLAS_STATUS_INTERNAL_ERROR CUDNN_STATUS_INTERNAL_ERROR* NVJPEG_STATUS_INTERNAL_ERROR",
     "The GPU's memory is full, or an earlier kernel has faulted. `cuwhy run` names the failure underneath.\n"
     "Parts of the library come from different installations; `cuwhy doctor` checks that."},
    {"CUBLAS_STATUS_NOT_SUPPORTED",
     "The types of the matrices and of the computation do not go together.\n"
     "Pointers or leading dimensions lack the alignment that int8 and FP8 need."},
    {"CUBLAS_STATUS_LICENSE_ERROR CUDNN_STATUS_LICENSE_ERROR", "A feature that needs a license did not find one."},
    {"CUDNN_STATUS_BAD_PARAM* CUDNN_STATUS_INVALID_VALUE",
     "The descriptors disagree in shape, channels or data type, or one is not fully set.\n"
     "A pointer is null, or the workspace is smaller than cuDNN asked for.\n"
     "CUDNN_LOGLEVEL_DBG=2 with CUDNN_LOGDEST_DBG=stderr makes cuDNN 9 say which."},
    {"CUDNN_STATUS_VERSION_MISMATCH CUDNN_STATUS_SUBLIBRARY_* CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING "
     "CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE",
     "Two installations of cuDNN are mixed, such as a Python package's and the system's through LD_LIBRARY_PATH.\n"
     "A part of cuDNN, cuBLASLt or NVRTC is not on the loader's path; `cuwhy inspect libcudnn.so` shows what is "
     "found."},
    {"CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_*", "This cuDNN is for a newer CUDA than the one installed."},
    {"CUDNN_STATUS_NOT_SUPPORTED*",
     "A tensor is not contiguous, or has more than 2^31 elements.\n"
     "The chosen algorithm does not take this type, layout or shape. While searching for one, this answer is normal."},
    {"CUDNN_STATUS_SERIALIZATION_VERSION_MISMATCH CUDNN_STATUS_DEPRECATED",
     "A saved plan, or the program, dates from another version of cuDNN. Build it again."},
    {"CUDNN_STATUS_RUNTIME_*",
     "It is the answer of cudnnQueryRuntimeError about batch normalization: still running, or its input overflowed."},
    {"NVJPEG_STATUS_INVALID_PARAMETER",
     "A channel's pointer is null, or its pitch is less than a row's bytes.\n"
     "The sampling factors were not set before encoding."},
    {"NVJPEG_STATUS_BAD_JPEG NVJPEG_STATUS_INCOMPLETE_BITSTREAM",
     "The file is another format with a .jpg name, or is cut short.\n"
     "The length is wrong, or the data is in device memory."},
    {"NVJPEG_STATUS_JPEG_NOT_SUPPORTED NVJPEG_STATUS_IMPLEMENTATION_NOT_SUPPORTED",
     "The image has an unusual precision, coding or subsampling, or is progressive and the back end takes only "
     "baseline. Use another back end or a decoder on the host."},
};

}  // namespace

std::span<const UsualCauses> usual_causes() { return kRows; }

}  // namespace cuwhy::explain
