"""What the hooks add to Python's start, to an import and to a launch: cost.py CUWHY [DEVICE].

Both sides run under `cuwhy run`, since the CPU device is the only one that every machine has. `python -E` keeps the
hooks out. Start-up is also set against a bare Python. Times are the least of several, in CPU time.
"""

import importlib.util
import resource
import subprocess
import sys

ROUNDS = 3
KERNEL = 'extern "C" __global__ void k(float *a, float *b, int n) { if (n < 0) *a = *b; }'
PACKAGES = {
    "pycuda": (
        "import pycuda.driver, pycuda.compiler",
        f"""import pycuda.autoinit, pycuda.gpuarray
a = pycuda.gpuarray.to_gpu(np.zeros(32, np.float32))
k = pycuda.compiler.SourceModule({KERNEL!r}, options=["-lineinfo"]).get_function("k")
def launch(): k(a, a, n, block=(1, 1, 1))""",
    ),
    "cupy": (
        "import cupy",
        f"""a = cupy.zeros(32, np.float32)
k = cupy.RawKernel({KERNEL!r}, "k", ("-lineinfo",))
def launch(): k((1,), (1,), (a, a, n))""",
    ),
    "numba": (
        "from numba import cuda",
        """a = cuda.to_device(np.zeros(32, np.float32))
@cuda.jit
def k(a, b, n):
    if n < 0: a[0] = b[0]
def launch(): k[1, 1](a, a, n)""",
    ),
}
PROGRAM = """import time, timeit, numpy as np
start = time.process_time()
{}
print(time.process_time() - start)
n = np.int32(1)
{}
print(min(timeit.repeat(launch, timer=time.thread_time, number=100, repeat=10)) / 100)
"""


def run(command: list[str]) -> list[float]:
    """Gives its CPU seconds, and the numbers that it prints."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, *map(float, output.split())]


def compare(without: list[str], with_hooks: list[str]) -> list[tuple[float, float]]:
    """The least of each figure, on each side."""
    rounds = [(run(without), run(with_hooks)) for _ in range(ROUNDS)]
    least = ([min(figures) for figures in zip(*side, strict=True)] for side in zip(*rounds, strict=True))
    return list(zip(*least, strict=True))


def row(what: str, seconds: tuple[float, float], unit: str) -> None:
    without, with_hooks = (value * (1e3 if unit == "ms" else 1e6) for value in seconds)
    print(f"| {what}, {unit} | {without:.1f} | {with_hooks:.1f} | {with_hooks - without:+.1f} |", flush=True)


def main(cuwhy: str, device: str = "cpu") -> None:
    checked = [cuwhy, "run", "--device", device, "--check", "fast", "--", sys.executable]
    print("| | Without | With | Cost |\n|---|--:|--:|--:|")
    row("Start-up, against a bare Python", compare([sys.executable, "-c", ""], [*checked, "-c", ""])[0], "ms")
    for package, parts in PACKAGES.items():
        if importlib.util.find_spec(package):
            program = PROGRAM.format(*parts)
            _, importing, launch = compare([*checked, "-E", "-c", program], [*checked, "-c", program])
            row(f"`{package}`: import", importing, "ms")
            row(f"`{package}`: launch", launch, "µs")


if __name__ == "__main__":
    main(*sys.argv[1:])
