"""Writes the PTX of a Numba kernel into a folder, with no GPU."""

import math
import pathlib
import sys

from numba import cuda, float32, int32


def histogram(values, bins):
    local = cuda.shared.array(64, int32)
    local[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(local, int(math.sqrt(abs(values[i])) ** 1.5) % 64, 1)
    cuda.syncthreads()
    cuda.atomic.add(bins, cuda.threadIdx.x, local[cuda.threadIdx.x])


for name, options in {"numba": {}, "numba-lines": {"lineinfo": True, "fastmath": True}}.items():
    text, _ = cuda.compile_ptx(histogram, (float32[:], int32[:]), cc=(8, 0), **options)
    pathlib.Path(sys.argv[1], f"{name}.ptx").write_text(text)
