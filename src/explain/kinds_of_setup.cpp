// The findings of `cuwhy inspect` and `cuwhy doctor`.
#include "explain/tables.h"

namespace cuwhy::explain {
namespace {

constexpr Kind kRows[] = {
    {"driver-too-old", "the driver is older than the toolkit that built the code, or than the GPU",
     "a program built with CUDA 13 on driver 550 (CUDA 12.4): error 35",
     "Update the driver, or build with the driver's release. Within one major release machine code still runs, and "
     "only newer PTX fails (error 222)."},
    {"driver-mismatch", "the driver's library and the loaded kernel module differ in version",
     "apt upgrade installs 580.95 while 580.65 is loaded: error 803 or 804",
     "Reboot. If it stays, remove what is left of the other installation."},
    {"no-driver", "there is a GPU, but programs cannot find libcuda.so.1", "only the toolkit is installed: error 35",
     "Install NVIDIA's driver, then run `sudo ldconfig`."},
    {"no-kernel-module", "NVIDIA's kernel module is not loaded",
     "nouveau has the GPU, or Secure Boot refuses the module: error 100",
     "Blacklist nouveau, sign the module or install a signed one, or rebuild it for a new kernel with `sudo dkms "
     "autoinstall`."},
    {"stub-driver", "programs get the toolkit's stub of libcuda, which is only for linking",
     "LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs ./app: error 34",
     "Take that folder off the loader's path. Give it to the linker alone, with -L."},
    {"compat-driver", "a forward-compatibility libcuda hides the host's, and does not suit this GPU or kernel module",
     "a container's /usr/local/cuda/compat on a GeForce: error 804",
     "Take that folder off the loader's path, or update the host's driver."},
    {"gpu-not-in-container", "the host has a GPU, but the container was not given it, or has lost the right to it",
     "docker run image ./app: error 35 or 100",
     "Start it with `--gpus all`, or on a Jetson with `--runtime nvidia`. NVIDIA_DRIVER_CAPABILITIES must include "
     "`compute`."},
    {"device-access", "the GPU's device files are missing, or this user may not open them",
     "a new user on a Jetson: NvRmMemInitNvmap failed with Permission denied",
     "Join the devices' group, `sudo usermod -aG video $USER`, and log in again."},
    {"no-uvm", "the module nvidia_uvm is missing or broken",
     "after a suspend nvidia-smi works, but cuInit gives error 999",
     "End all CUDA programs and run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`."},
    {"gpus-hidden", "CUDA_VISIBLE_DEVICES hides every GPU",
     "CUDA_VISIBLE_DEVICES=1 on a machine with one GPU: error 100",
     "Unset it, or count from 0. An empty value hides all, and the list ends at its first invalid entry."},
    {"no-fabric-manager", "a machine with NVSwitches runs no Fabric Manager",
     "an HGX board after an update of the driver: error 802",
     "Install nvidia-fabricmanager in exactly the driver's version, and start its service."},
    {"mixed-libraries", "libraries that must match come from different installations",
     "libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_4",
     "Keep one installation on the loader's path. An LD_LIBRARY_PATH that names an older toolkit is the usual "
     "culprit."},
    {"missing-library", "a library that another needs, or opens at run time, is not found or is damaged",
     "Could not load library libcudnn_ops_infer.so.8",
     "Install all of the package's files in one folder, and put that on the loader's path."},
    {"server-build", "a build for Arm servers (sbsa) is used on a Jetson, for whose GPU it has no machine code",
     "nvjpegEncodeImage gives EXECUTION_FAILED on a Xavier, though deviceQuery passes",
     "Use the packages of the board's JetPack. Both builds are AArch64, so the wrong one installs and links without "
     "complaint."},
    {"not-tegra-container", "a container on a Jetson holds the CUDA for Arm servers",
     "FROM nvidia/cuda:11.4.3-cudnn8-devel-ubuntu20.04",
     "Base it on an image for Jetson, such as l4t-jetpack, that matches the board's JetPack."},
    {"jit-cache", "the driver cannot keep what it compiles from PTX (a warning)",
     "a service whose home folder is read-only starts slowly every time",
     "Unset CUDA_CACHE_DISABLE, and point CUDA_CACHE_PATH at a folder that is writable and is kept."},
    {"probe-failed", "the driver, a kernel or a library failed when doctor tried it, and the files do not show why",
     "cublasCreate_v2 returns CUBLAS_STATUS_ALLOC_FAILED (3)",
     "Look the status up with `cuwhy explain FUNCTION STATUS`, and see whether nvidia-smi or dmesg shows a full or "
     "faulty GPU."},
};

}  // namespace

std::span<const Kind> kinds_of_setup() { return kRows; }

}  // namespace cuwhy::explain
