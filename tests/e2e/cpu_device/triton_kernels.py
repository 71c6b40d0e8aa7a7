"""Has Triton compile a vector sum, a softmax and a matrix product for sm_80, and runs their PTX."""

import ctypes
import math
import struct

import triton
import triton.language as tl
from driver_calls import call, floats_at, launch, made, start, upload
from triton.backends.compiler import GPUTarget


@triton.jit
def add(a, b, out, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(a + at, mask=at < n) + tl.load(b + at, mask=at < n), mask=at < n)


@triton.jit
def softmax(a, out, rows, n):
    columns = tl.arange(0, 512)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(a + row * n + columns, mask=columns < n, other=-float("inf"))
        weights = tl.exp(values - tl.max(values))
        tl.store(out + row * n + columns, weights / tl.sum(weights), mask=columns < n)


@triton.jit
def product(a, b, out, n):
    across = tl.cdiv(n, 64)
    rows = tl.program_id(0) // across * 64 + tl.arange(0, 64)
    columns = tl.program_id(0) % across * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, n, 32):
        inner = first + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] % n * n + inner[None, :], mask=inner[None, :] < n, other=0.0)
        right = tl.load(b + inner[:, None] * n + columns[None, :] % n, mask=inner[:, None] < n, other=0.0)
        total = tl.dot(left, right, total)
    tl.store(out + rows[:, None] * n + columns[None, :], total, mask=(rows[:, None] < n) & (columns[None, :] < n))


def run(kernel, blocks, element, inputs, sizes):
    """Gives the output, which has as many floats as an input has elements."""
    count = len(inputs[0])
    types = [{"f": "*fp32", "e": "*fp16"}[element]] * len(inputs) + ["*fp32"] + ["i32"] * len(sizes)
    numbers = [0] * (len(inputs) + 1) + sizes
    aligned = {(index,): [["tt.divisibility", 16]] for index, number in enumerate(numbers) if number % 16 == 0}
    source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    arrays = [upload(struct.pack(f"{count}{element}", *values)) for values in inputs] + [upload(bytes(4 * count))]
    scratch = [ctypes.c_void_p(), ctypes.c_void_p()]
    module = made("cuModuleLoadData", compiled.asm["ptx"].encode())
    arguments = arrays + [ctypes.c_int(size) for size in sizes] + scratch
    launch(module, kernel.__name__, blocks, 32 * compiled.metadata.num_warps, arguments, compiled.metadata.shared)
    result = floats_at(arrays[-1], count)
    for address in arrays:
        call("cuMemFree_v2", address)
    return result


def pattern(count, step):
    return [index * step % 13 - 6 for index in range(count)]


start()
a, b = pattern(2500, 5), pattern(2500, 7)
assert run(add, 3, "f", [a, b], [2500]) == [x + y for x, y in zip(a, b, strict=True)]

a = pattern(5 * 301, 3)
totals = [sum(map(math.exp, a[row * 301 : (row + 1) * 301])) for row in range(5)]
for index, share in enumerate(run(softmax, 2, "f", [a], [5, 301])):
    assert math.isclose(share, math.exp(a[index]) / totals[index // 301], rel_tol=1e-5)

n = 80
a, b = pattern(n * n, 5), pattern(n * n, 7)
wanted = [sum(a[i * n + k] * b[k * n + j] for k in range(n)) for i in range(n) for j in range(n)]
assert run(product, 4, "e", [a, b], [n]) == wanted
print("ok")
