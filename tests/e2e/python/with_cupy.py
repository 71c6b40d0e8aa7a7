import cupy as cp
import numpy as np
from scenarios import pick, run_all, scenario

module = cp.RawModule(
    code=r"""
template <class T> __global__ void twice(T *values) { values[threadIdx.x] *= 2; }

extern "C" {
__global__ void scale(float *values, float factor, int n)
{
    if (threadIdx.x < n) values[threadIdx.x] *= factor;
}
__global__ void fill(int *values)
{
    values[threadIdx.x] = 7;  // <- out-of-bounds: of a 120-byte array, allocated at with_cupy.py
}
__global__ void fill_view(int *view, int shift)
{
    view[(int)threadIdx.x + shift] = 7;  // <- out-of-bounds: up to byte 132 of a 128-byte array
}
__global__ void touch(int *stale)
{
    stale[threadIdx.x] = 1;  // <- use-after-free: freed at with_cupy.py
}
__global__ void increment(const int *in, int *out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] + 1;
}
__global__ void row_sums(const int *table, int *sums, int row_stride, int column_stride, int columns)
{
    int sum = 0;
    for (int c = 0; c < columns; c++) sum += table[threadIdx.x * row_stride + c * column_stride];
    sums[threadIdx.x] = sum;
}
}""",
    name_expressions=["twice<float>"],
)
scale, fill, fill_view, touch, increment, row_sums, twice = map(
    module.get_function, ("scale", "fill", "fill_view", "touch", "increment", "row_sums", "twice<float>")
)
WARP = ((1,), (32,))
TWO = np.float32(2)
TABLE = np.arange(32 * 12, dtype=np.int32).reshape(32, 12)


def ones(dtype=np.float32):
    return cp.asarray(np.ones(32, dtype))


def is_doubled(array):
    return (array.get() == 2).all()


@scenario
def python_float():
    values = ones()
    scale(*WARP, (values, pick(TWO, 2.0), 32))  # <- argument-mismatch: a Python float, which is passed as float64
    return is_doubled(values)


@scenario
def integer_too_large():
    values = ones()
    scale(*WARP, (values, TWO, pick(32, 1 << 32)))  # <- argument-mismatch: the value does not fit
    return is_doubled(values)


@scenario
def array_for_scalar():
    values, factor = ones(), pick(TWO, cp.asarray(TWO))
    scale(*WARP, (values, factor, 32))  # <- argument-mismatch: the address of float32 for `factor`
    return is_doubled(values)


@scenario
def too_few():
    values = ones()
    try:
        scale(*WARP, (values, TWO, *pick([32], [])))  # <- argument-mismatch: 2 arguments for its 3 parameters
    except cp.cuda.driver.CUDADriverError:
        return False
    return is_doubled(values)


@scenario
def template():
    values = ones(pick(np.float32, np.float64))
    twice(*WARP, (values,))  # <- argument-mismatch: float64[32] for `values`, declared `float*`
    return is_doubled(values)


@scenario
def overflow_in_the_pool():
    values = cp.empty(pick(32, 30), np.int32)
    fill(*WARP, (values,))
    return (values.get() == 7).all()


@scenario
def view_may_reach_all_of_its_base():
    base = cp.empty(32, np.int32)
    fill_view(*WARP, (base[8:12], pick(-8, -7)))
    return (base.get() == 7).all()


@scenario
def address_of_a_dead_array():
    array = cp.empty(32, np.int32)
    address = array.data.ptr
    array = pick(array, None)
    touch(*WARP, (address,))
    return True


@scenario
def view_with_gaps():
    view, out = cp.asarray(TABLE)[:, :5], cp.empty((32, 5), np.int32)
    given = pick(view.copy(), view)
    increment((5,), (32,), (given, out, 160))  # <- argument-mismatch: the view's strides are (12, 1)
    return (out.get() == TABLE[:, :5] + 1).all()


@scenario
def orders_that_differ():
    columns = cp.asarray(np.asfortranarray(TABLE))
    out = cp.empty(TABLE.shape, np.int32, order=pick("F", "C"))
    increment((32,), (12,), (columns, out, TABLE.size))  # <- argument-mismatch: the view's strides are (1, 32)
    return (out.get() == TABLE + 1).all()


@scenario
def transposed_view():
    view, sums = cp.asarray(TABLE.T.copy()).T, cp.empty(32, np.int32)
    row_sums(*WARP, (view, sums, *pick((1, 32), (12, 1)), 12))  # <- argument-mismatch: as if it were contiguous
    return (sums.get() == TABLE.sum(axis=1)).all()


@scenario
def view_with_its_strides():
    sums = cp.empty(32, np.int32)
    row_sums(*WARP, (cp.asarray(TABLE)[:, ::2], sums, 12, 2, 6))
    return (sums.get() == TABLE[:, ::2].sum(axis=1)).all()


@scenario
def built_in_kernels():
    gather = cp.ElementwiseKernel("raw int32 table, int32 shift", "int32 y", "y = table[i + shift]")
    table, out = cp.asarray(TABLE[0]), cp.empty(12, np.int32)
    gather(table, pick(0, 1), out)  # <- out-of-bounds: reads past the end of `table`
    return int((out * 2).sum()) == TABLE[0].sum() * 2


kept_until_exit = ones()
run_all()
