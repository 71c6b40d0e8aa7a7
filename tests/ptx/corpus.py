"""Makes valid PTX from the compilers that are installed: corpus.py FOLDER. Triton and Numba are optional."""

import importlib.util
import pathlib
import shutil
import subprocess
import sys

import judges

SOURCES = pathlib.Path(__file__).parent / "sources"
NVCC = pathlib.Path(judges.PTXAS).with_name("nvcc")
CLANG = "clang-19 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -S -w"
QUICK = {
    "nvcc": ("language.cu", f"{NVCC} -ptx -arch=sm_75"),
    "nvcc-debug": ("language.cu", f"{NVCC} -ptx -G -arch=sm_80"),
    "nvcc-narrow": ("narrow.cu", f"{NVCC} -ptx -lineinfo -arch=sm_89"),
    "clang": ("language.cu", f"{CLANG} -O2"),
}
SLOW = {
    "nvcc-blackwell": ("narrow.cu", f"{NVCC} -ptx -arch=sm_100a"),
    "nvcc-narrow-debug": ("narrow.cu", f"{NVCC} -ptx -G -arch=sm_90"),
    "nvcc-collectives": ("collectives.cu", f"{NVCC} -ptx -arch=sm_90"),
    "clang-debug": ("language.cu", f"{CLANG} -O0 -g"),
}


def make(folder, recipes):
    for source in SOURCES.glob("*.ptx"):
        shutil.copy(source, folder)
    for name, (source, command) in recipes.items():
        subprocess.run([*command.split(), SOURCES / source, "-o", folder / f"{name}.ptx"], check=True)
    return sorted(folder.glob("*.ptx"))


if __name__ == "__main__":
    destination = pathlib.Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    make(destination, QUICK | SLOW)
    for package in ("triton", "numba"):
        if importlib.util.find_spec(package):
            subprocess.run([sys.executable, SOURCES / f"{package}_kernels.py", destination], check=True)
