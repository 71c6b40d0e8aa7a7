"""What `pip install` calls to build from source (PEP 517)."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from pack import pack

COMPILER = [
    "nvidia-cuda-nvcc",
    "nvidia-cuda-crt",
    "nvidia-nvvm",
    "nvidia-cuda-runtime",
    "nvidia-cuda-cccl",
    "nvidia-cuda-profiler-api",
]


class UnsupportedOperation(Exception):
    pass


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    for nvcc in filter(None, map(shutil.which, [".toolchain/cuda/bin/nvcc", "nvcc", "/usr/local/cuda/bin/nvcc"])):
        if b"release 13." in subprocess.check_output([nvcc, "--version"]):
            return []
    return [f"{package}==13.0.*" for package in COMPILER]


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    build = Path("build")
    if not (build / "build.ninja").exists():
        compilers = ";".join(f"{folder}/nvidia/cu13/bin" for folder in sys.path)
        options = ["-G", "Ninja", "-DCUWHY_TESTS=OFF", f"-DCMAKE_PROGRAM_PATH={compilers}"]
        if not shutil.which("cmake") or subprocess.call(["cmake", "-S", ".", "-B", str(build), *options]) != 0:
            sys.exit("cuwhy needs a C++ compiler, CMake, Ninja and some libraries; its scripts/setup installs them")
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    subprocess.run(["cmake", "--build", str(build), "--parallel", jobs], check=True)
    return pack(build, Path(wheel_directory), ["wheel"])[0].name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("cuwhy has no source distribution; install from its repository")
