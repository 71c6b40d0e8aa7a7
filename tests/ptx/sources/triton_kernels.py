"""Writes the PTX of a few Triton kernels into a folder, with no GPU."""

import pathlib
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def softmax(a, b, out, n):
    columns = tl.arange(0, 256)
    row = tl.load(a + tl.program_id(0) * n + columns, mask=columns < n, other=-float("inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + columns, tl.cumsum(weights / tl.sum(weights)), mask=columns < n)


@triton.jit
def product(a, b, out, n):
    rows, inner = tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, n, 32):
        left = tl.load(a + rows[:, None] * 1024 + k + inner[None, :])
        total += tl.dot(left, tl.load(b + (k + inner[:, None]) * 64 + rows[None, :]))
    tl.store(out + rows[:, None] * 64 + rows[None, :], total)


for kernel, capability in [(softmax, 80), (product, 80), (product, 90), (product, 100)]:
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "n": "i32"}
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = triton.compiler.ASTSource(kernel, signature, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options={"ptx_version": 87})
    pathlib.Path(sys.argv[1], f"triton-{kernel.__name__}-{capability}.ptx").write_text(compiled.asm["ptx"])
