#include "target/statuses.h"

#include <algorithm>
#include <array>

#include "target/library_statuses.h"

namespace cuwhy::target {
namespace {

// The driver and the runtime share their numbers. A name is empty where that API lacks the status.
struct Row {
  int number;
  std::string_view driver, runtime, meaning;
};

constexpr Row kRows[] = {
    {0, "CUDA_SUCCESS", "cudaSuccess", "no error"},
    {1, "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue", "invalid argument"},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "out of memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError", "initialization error"},
    {4, "CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading", "driver shutting down"},
    {5, "CUDA_ERROR_PROFILER_DISABLED", "cudaErrorProfilerDisabled",
     "the profiler is disabled while another tool is attached"},
    {6, "CUDA_ERROR_PROFILER_NOT_INITIALIZED", "cudaErrorProfilerNotInitialized", "the profiler is not initialized"},
    {7, "CUDA_ERROR_PROFILER_ALREADY_STARTED", "cudaErrorProfilerAlreadyStarted", "the profiler has already started"},
    {8, "CUDA_ERROR_PROFILER_ALREADY_STOPPED", "cudaErrorProfilerAlreadyStopped", "the profiler has already stopped"},
    {9, "", "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {12, "", "cudaErrorInvalidPitchValue", "invalid pitch argument"},
    {13, "", "cudaErrorInvalidSymbol", "invalid device symbol"},
    {16, "", "cudaErrorInvalidHostPointer", "invalid host pointer"},
    {17, "", "cudaErrorInvalidDevicePointer", "invalid device pointer"},
    {18, "", "cudaErrorInvalidTexture", "the texture is not valid"},
    {19, "", "cudaErrorInvalidTextureBinding", "the texture's binding is not valid"},
    {20, "", "cudaErrorInvalidChannelDescriptor", "invalid channel descriptor"},
    {21, "", "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy"},
    {22, "", "cudaErrorAddressOfConstant", "the address of a constant was taken"},
    {23, "", "cudaErrorTextureFetchFailed", "a texture fetch failed"},
    {24, "", "cudaErrorTextureNotBound", "the texture is not bound"},
    {25, "", "cudaErrorSynchronizationError", "a synchronization failed"},
    {26, "", "cudaErrorInvalidFilterSetting", "linear filtering needs floating-point texels"},
    {27, "", "cudaErrorInvalidNormSetting", "this texel type cannot be read as a normalized float"},
    {28, "", "cudaErrorMixedDeviceExecution", "device and emulation code were mixed"},
    {31, "", "cudaErrorNotYetImplemented", "the call is not implemented"},
    {32, "", "cudaErrorMemoryValueTooLarge", "a device pointer does not fit in 32 bits"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary", "the driver library is a stub"},
    {35, "", "cudaErrorInsufficientDriver", "the driver is missing, or older than the runtime"},
    {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "cudaErrorCallRequiresNewerDriver", "the call needs a newer driver"},
    {37, "", "cudaErrorInvalidSurface", "the surface is not valid"},
    {43, "", "cudaErrorDuplicateVariableName", "two device variables have the same name"},
    {44, "", "cudaErrorDuplicateTextureName", "two textures have the same name"},
    {45, "", "cudaErrorDuplicateSurfaceName", "two surfaces have the same name"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable", "the device is busy or unavailable"},
    {49, "", "cudaErrorIncompatibleDriverContext", "the current context does not suit the runtime"},
    {52, "", "cudaErrorMissingConfiguration", "the launch has no configuration"},
    {53, "", "cudaErrorPriorLaunchFailure", "an earlier launch failed"},
    {65, "", "cudaErrorLaunchMaxDepthExceeded", "launches from the device are nested too deeply"},
    {66, "", "cudaErrorLaunchFileScopedTex", "a kernel launched from the device uses a file-scope texture"},
    {67, "", "cudaErrorLaunchFileScopedSurf", "a kernel launched from the device uses a file-scope surface"},
    {68, "", "cudaErrorSyncDepthExceeded", "a wait on the device is nested too deeply"},
    {69, "", "cudaErrorLaunchPendingCountExceeded", "too many launches from the device are pending"},
    {98, "", "cudaErrorInvalidDeviceFunction", "invalid device function"},
    {100, "CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {101, "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice", "invalid device ordinal"},
    {102, "CUDA_ERROR_DEVICE_NOT_LICENSED", "cudaErrorDeviceNotLicensed", "the virtual GPU has no license"},
    {103, "", "cudaErrorSoftwareValidityNotEstablished", "the software failed its integrity test"},
    {127, "", "cudaErrorStartupFailure", "the runtime failed to start"},
    {200, "CUDA_ERROR_INVALID_IMAGE", "cudaErrorInvalidKernelImage", "device kernel image is invalid"},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized", "invalid device context"},
    {202, "CUDA_ERROR_CONTEXT_ALREADY_CURRENT", "", "the context is already current"},
    {205, "CUDA_ERROR_MAP_FAILED", "cudaErrorMapBufferObjectFailed", "a mapping failed"},
    {206, "CUDA_ERROR_UNMAP_FAILED", "cudaErrorUnmapBufferObjectFailed", "an unmapping failed"},
    {207, "CUDA_ERROR_ARRAY_IS_MAPPED", "cudaErrorArrayIsMapped", "the array is still mapped"},
    {208, "CUDA_ERROR_ALREADY_MAPPED", "cudaErrorAlreadyMapped", "the resource is already mapped"},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice",
     "no kernel image is available for execution on the device"},
    {210, "CUDA_ERROR_ALREADY_ACQUIRED", "cudaErrorAlreadyAcquired", "the resource is already acquired"},
    {211, "CUDA_ERROR_NOT_MAPPED", "cudaErrorNotMapped", "the resource is not mapped"},
    {212, "CUDA_ERROR_NOT_MAPPED_AS_ARRAY", "cudaErrorNotMappedAsArray", "the resource is not mapped as an array"},
    {213, "CUDA_ERROR_NOT_MAPPED_AS_POINTER", "cudaErrorNotMappedAsPointer", "the resource is not mapped as a pointer"},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorECCUncorrectable", "the GPU's memory has an uncorrectable error"},
    {215, "CUDA_ERROR_UNSUPPORTED_LIMIT", "cudaErrorUnsupportedLimit", "the device does not have this limit"},
    {216, "CUDA_ERROR_CONTEXT_ALREADY_IN_USE", "cudaErrorDeviceAlreadyInUse",
     "the context is in use by another thread"},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "cudaErrorPeerAccessUnsupported",
     "these two devices cannot reach each other's memory"},
    {218, "CUDA_ERROR_INVALID_PTX", "cudaErrorInvalidPtx", "the PTX did not compile"},
    {219, "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", "cudaErrorInvalidGraphicsContext",
     "the graphics context is not valid"},
    {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "cudaErrorNvlinkUncorrectable", "an NVLink has an uncorrectable error"},
    {221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "cudaErrorJitCompilerNotFound", "the driver's PTX compiler is missing"},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cudaErrorUnsupportedPtxVersion", "the PTX is newer than the driver"},
    {223, "CUDA_ERROR_JIT_COMPILATION_DISABLED", "cudaErrorJitCompilationDisabled", "compiling PTX is switched off"},
    {224, "CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY", "cudaErrorUnsupportedExecAffinity",
     "the device does not support this execution affinity"},
    {225, "CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC", "cudaErrorUnsupportedDevSideSync",
     "the device does not support waiting in device code"},
    {226, "CUDA_ERROR_CONTAINED", "cudaErrorContained", "the GPU contained a hardware fault"},
    {300, "CUDA_ERROR_INVALID_SOURCE", "cudaErrorInvalidSource", "the kernel's source is not valid"},
    {301, "CUDA_ERROR_FILE_NOT_FOUND", "cudaErrorFileNotFound", "file not found"},
    {302, "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND", "cudaErrorSharedObjectSymbolNotFound",
     "a symbol of a shared object is unresolved"},
    {303, "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED", "cudaErrorSharedObjectInitFailed",
     "a shared object failed to initialize"},
    {304, "CUDA_ERROR_OPERATING_SYSTEM", "cudaErrorOperatingSystem", "a call to the operating system failed"},
    {400, "CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "cudaErrorIllegalState", "the resource is in the wrong state for this call"},
    {402, "CUDA_ERROR_LOSSY_QUERY", "cudaErrorLossyQuery", "the query would lose information"},
    {500, "CUDA_ERROR_NOT_FOUND", "cudaErrorSymbolNotFound", "named symbol not found"},
    {600, "CUDA_ERROR_NOT_READY", "cudaErrorNotReady", "device not ready"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", "an illegal memory access was encountered"},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "cudaErrorLaunchOutOfResources",
     "too many resources requested for launch"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "cudaErrorLaunchTimeout", "the kernel ran past the watchdog's time limit"},
    {703, "CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING", "cudaErrorLaunchIncompatibleTexturing",
     "the launch uses an incompatible texturing mode"},
    {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "cudaErrorPeerAccessAlreadyEnabled",
     "peer access is already enabled"},
    {705, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "cudaErrorPeerAccessNotEnabled", "peer access is not enabled"},
    {708, "CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE", "cudaErrorSetOnActiveProcess",
     "the device's primary context is already active"},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "cudaErrorContextIsDestroyed", "the context has been destroyed"},
    {710, "CUDA_ERROR_ASSERT", "cudaErrorAssert", "device-side assert triggered"},
    {711, "CUDA_ERROR_TOO_MANY_PEERS", "cudaErrorTooManyPeers", "there are too many peers"},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "cudaErrorHostMemoryAlreadyRegistered",
     "the host memory is already registered"},
    {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "cudaErrorHostMemoryNotRegistered",
     "the host memory is not registered"},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "cudaErrorHardwareStackError",
     "a kernel overflowed or corrupted its call stack"},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "cudaErrorIllegalInstruction", "a kernel ran an illegal instruction"},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "cudaErrorMisalignedAddress", "misaligned address"},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "cudaErrorInvalidAddressSpace",
     "a kernel used an address in the wrong memory space"},
    {718, "CUDA_ERROR_INVALID_PC", "cudaErrorInvalidPc", "a kernel jumped to an invalid address"},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure", "unspecified launch failure"},
    {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "cudaErrorCooperativeLaunchTooLarge",
     "the cooperative launch has too many blocks"},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "cudaErrorTensorMemoryLeak",
     "a kernel ended without freeing its tensor memory"},
    {800, "CUDA_ERROR_NOT_PERMITTED", "cudaErrorNotPermitted", "operation not permitted"},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported", "operation not supported"},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady", "the system is not yet initialized"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch",
     "the driver library and the kernel module differ in version"},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "cudaErrorCompatNotSupportedOnDevice",
     "this GPU does not support forward compatibility"},
    {805, "CUDA_ERROR_MPS_CONNECTION_FAILED", "cudaErrorMpsConnectionFailed", "the MPS server cannot be reached"},
    {806, "CUDA_ERROR_MPS_RPC_FAILURE", "cudaErrorMpsRpcFailure", "a call to the MPS server failed"},
    {807, "CUDA_ERROR_MPS_SERVER_NOT_READY", "cudaErrorMpsServerNotReady", "the MPS server is not ready"},
    {808, "CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", "cudaErrorMpsMaxClientsReached", "the MPS server has too many clients"},
    {809, "CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED", "cudaErrorMpsMaxConnectionsReached",
     "the MPS server has too many connections"},
    {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "cudaErrorMpsClientTerminated", "the MPS server ended this client"},
    {811, "CUDA_ERROR_CDP_NOT_SUPPORTED", "cudaErrorCdpNotSupported", "dynamic parallelism is not supported here"},
    {812, "CUDA_ERROR_CDP_VERSION_MISMATCH", "cudaErrorCdpVersionMismatch",
     "two versions of dynamic parallelism are mixed"},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "cudaErrorStreamCaptureUnsupported",
     "the call is not allowed during stream capture"},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "cudaErrorStreamCaptureInvalidated",
     "an earlier error has invalidated the capture"},
    {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "cudaErrorStreamCaptureMerge", "the call would merge two captures"},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "cudaErrorStreamCaptureUnmatched",
     "the capture did not begin in this stream"},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "cudaErrorStreamCaptureUnjoined",
     "a stream forked in the capture was not joined"},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "cudaErrorStreamCaptureIsolation",
     "the call would depend on work outside the capture"},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "cudaErrorStreamCaptureImplicit",
     "the call would make the legacy stream depend on a capture"},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "cudaErrorCapturedEvent", "the event was last recorded in a capture"},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "cudaErrorStreamCaptureWrongThread",
     "the capture was ended by another thread than began it"},
    {909, "CUDA_ERROR_TIMEOUT", "cudaErrorTimeout", "the wait timed out"},
    {910, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "cudaErrorGraphExecUpdateFailure",
     "the graph has changed too much to be updated"},
    {911, "CUDA_ERROR_EXTERNAL_DEVICE", "cudaErrorExternalDevice", "an external device reported an error"},
    {912, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "cudaErrorInvalidClusterSize", "the cluster's size is not valid"},
    {913, "CUDA_ERROR_FUNCTION_NOT_LOADED", "cudaErrorFunctionNotLoaded", "the function is not loaded"},
    {914, "CUDA_ERROR_INVALID_RESOURCE_TYPE", "cudaErrorInvalidResourceType", "a resource has the wrong type"},
    {915, "CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION", "cudaErrorInvalidResourceConfiguration",
     "the resources are not enough, or do not suit"},
    {916, "CUDA_ERROR_KEY_ROTATION", "", "a key rotation failed"},
    {999, "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown", "unknown error"},
};

template <std::string_view Row::* name>
constexpr auto statuses_with() {
  std::array<Status, std::size(kRows) - std::ranges::count(kRows, "", name)> table;
  size_t next = 0;
  for (const Row& row : kRows) {
    if (!(row.*name).empty()) table[next++] = {row.number, row.*name, row.meaning};
  }
  return table;
}

constexpr auto kDriver = statuses_with<&Row::driver>();
constexpr auto kRuntime = statuses_with<&Row::runtime>();

}  // namespace

std::span<const Status> statuses(Api api) {
  const std::span<const Status> tables[] = {kDriver, kRuntime, kCublasStatuses, kCudnnStatuses, kNvjpegStatuses};
  return tables[static_cast<int>(api)];
}

const Status* find_status(Api api, int number) {
  const std::span<const Status> table = statuses(api);
  const auto found = std::ranges::find(table, number, &Status::number);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace cuwhy::target
