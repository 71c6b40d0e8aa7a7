import contextlib

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as drv
from pycuda import gpuarray, tools
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
from scenarios import faulty, pick, run_all, scenario

SOURCE = """
typedef %(real)s real;
struct Span { float *data; int n; };

__global__ void scale(real *values, real factor, int n)
{
    if (threadIdx.x < n) values[threadIdx.x] *= factor;
}
__global__ void fill(int *values)
{
    values[threadIdx.x] = 7;  // <- out-of-bounds: of a 120-byte array, allocated at with_pycuda.py
}
__global__ void touch(int *stale)
{
    stale[threadIdx.x] = 1;  // <- use-after-free: freed at with_pycuda.py
}
__global__ void widen(const int *red, int *out)
{
    out[threadIdx.x] = red[threadIdx.x];  // <- out-of-bounds: given int8[64] for `red`, declared `const int *`
}
__global__ void clear4(float4 *values) { values[threadIdx.x] = make_float4(0, 0, 0, 0); }
__global__ void clear_bytes(unsigned char *bytes) { bytes[threadIdx.x] = 0; }
__global__ void clear_void(void *any) { ((float *)any)[threadIdx.x] = 0; }
__global__ void clear_address(unsigned long long address) { ((float *)address)[threadIdx.x] = 0; }
__global__ void clear_span(Span span) { if (threadIdx.x < span.n) span.data[threadIdx.x] = 0; }
"""
module = SourceModule(SOURCE % {"real": "float"})
scale, fill, touch, widen = map(module.get_function, ("scale", "fill", "touch", "widen"))
WARP = {"block": (32, 1, 1)}
TWO, COUNT = np.float32(2), np.int32(32)


def ones(dtype=np.float32):
    return gpuarray.to_gpu(np.ones(32, dtype))


def is_doubled(array):
    return (array.get() == 2).all()


@scenario
def element_kind():
    values = ones(pick(np.float32, np.int32))
    scale(values, TWO, COUNT, **WARP)  # <- argument-mismatch: int32[32] for `values`, declared `real *`
    return is_doubled(values)


@scenario
def copied_elements():
    values = drv.to_device(np.ones(32, pick(np.float32, np.float64)))
    scale(values, TWO, COUNT, **WARP)  # <- argument-mismatch: float64[32] for `values`
    return (drv.from_device(values, 32, np.float32) == 2).all()


@scenario
def scalar_kind():
    values, factor = ones(), pick(TWO, np.int32(2))
    scale(values, factor, COUNT, **WARP)  # <- argument-mismatch: np.int32 for `factor`
    return is_doubled(values)


@scenario
def scalar_width():
    values, factor = ones(), pick(TWO, np.float64(2))
    scale(values, factor, COUNT, **WARP)  # <- argument-mismatch: `factor` receives 0.0 in place of 2.0
    return is_doubled(values)


@scenario
def too_few():
    values = ones()
    with contextlib.suppress(drv.Error):
        scale(values, TWO, *pick([COUNT], []), **WARP)  # <- argument-mismatch: 2 arguments for its 3 parameters
    return is_doubled(values)


@scenario
def swapped():
    values = ones()
    with contextlib.suppress(drv.Error):
        scale(*pick((values, TWO), (TWO, values)), COUNT, **WARP)  # <- argument-mismatch: np.float32 for `values`
    return is_doubled(values)


@scenario
def prepared():
    values, kernel = ones(), module.get_function("scale").prepare(pick("Pfi", "Pii"))
    kernel.prepared_call((1, 1), (32, 1, 1), values.gpudata, 2, 32)  # <- argument-mismatch: np.float32 for `factor` in
    return is_doubled(values)


@scenario
def elementwise_kernel():
    values = ones(pick(np.float32, np.int32))
    ElementwiseKernel("float *x", "x[i] *= 2")(values)  # <- argument-mismatch: int32[32] for `x`, declared `float *`
    return is_doubled(values)


@scenario
def view_of_another_type():
    values = gpuarray.to_gpu(np.ones(32, np.float32).view(np.int32)).view(np.float32)
    ElementwiseKernel("float *x", "x[i] *= 2")(values)
    return is_doubled(values)


@scenario
def narrow_elements_cause_an_overrun():
    out = np.zeros(64, np.int32)
    widen(drv.In(np.ones(64, pick(np.int32, np.int8))), drv.Out(out), block=(64, 1, 1))
    return (out == 1).all()


@scenario
def overflow_in_a_pool():
    values = gpuarray.empty(pick(32, 30), np.int32, allocator=tools.DeviceMemoryPool().allocate)
    fill(values, **WARP)
    return (values.get() == 7).all()


@scenario
def block_given_back_to_a_pool():
    pool = tools.DeviceMemoryPool()
    block = pool.allocate(128)
    address = np.uintp(int(block))
    if faulty:
        block.free()
    touch(address, **WARP)
    drv.Context.synchronize()
    return True


@scenario
def grid_too_large():
    values, grid = ones(), (1, pick(1, 70000))
    with contextlib.suppress(drv.Error):
        scale(values, TWO, COUNT, grid=grid, **WARP)  # <- invalid-launch: 65,535
    return is_doubled(values)


@scenario
def deliberate_reinterpretations():
    arrays = [ones() for _ in range(6)]
    module.get_function("clear4")(arrays[0], block=(8, 1, 1))
    module.get_function("clear_bytes")(arrays[1], block=(128, 1, 1))
    module.get_function("clear_void")(arrays[2], **WARP)
    module.get_function("clear_address")(arrays[3], **WARP)
    module.get_function("clear_void")(np.uintp(arrays[4].ptr), **WARP)
    module.get_function("clear_span")(np.uintp(arrays[5].ptr), COUNT, np.int32(0), **WARP)
    return not any(array.get().any() for array in arrays)


kept_until_exit = ones()
run_all()
