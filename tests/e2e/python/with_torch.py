import torch
import triton
import triton.language as tl
from scenarios import pick, run_all, scenario


@triton.jit
def fill(FIRST: tl.constexpr, values):
    at = tl.arange(0, 128)
    tl.store(values + at, at + FIRST)  # <- out-of-bounds: writes past the end of `values`


@triton.jit
def increment(source, target, n):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(target + at, tl.load(source + at, mask=at < n) + 1, mask=at < n)


@scenario
def overflow_into_the_rounding_of_a_block():
    values = torch.empty(pick(128, 124), dtype=torch.int32, device="cuda")
    fill[(1,)](5, values)
    return values.tolist() == list(range(5, 133))


@scenario
def view_with_gaps():
    table = torch.arange(64 * 8, dtype=torch.int32).reshape(64, 8)
    source = pick(table[:, :4].contiguous().cuda(), table.cuda()[:, :4])
    target = torch.empty((64, 4), dtype=torch.int32, device="cuda")
    increment[(2,)](source, target, 256)  # <- argument-mismatch: the view's strides are (8, 1)
    return torch.equal(target.cpu(), table[:, :4] + 1)


run_all()
