import numpy as np
from numba import cuda
from scenarios import pick, run_all, scenario


@cuda.jit
def shift_left(pair, source, target):
    i = cuda.grid(1)
    target[i] = source[i + pair[0]] * pair[1]  # <- out-of-bounds: kernel `shift_left` reads past the end of `source`


@cuda.jit(device=True)
def put(table, row, column):
    table[row, column] = row  # <- out-of-bounds: writes past the end of `grid`


@cuda.jit
def number_rows(grid):
    put(grid, cuda.threadIdx.y, cuda.threadIdx.x)


TRIPLE = cuda.CUSource('extern "C" __device__ int triple(int *result, int x) { *result = 3 * x; return 0; }')
triple = cuda.declare_device("triple", "int32(int32)", link=TRIPLE)


@cuda.jit
def call_triple(values):
    values[0] = triple(values[0])


@scenario
def linked_cuda_source():
    values = np.array([5], np.int32)
    call_triple[1, 1](values)
    return values[0] == 15


@scenario
def host_arrays():
    source, target = np.arange(33, dtype=np.int32), np.zeros(32, np.int32)
    shift_left[1, 32]((pick(1, 2), 3), source, target)
    return (target == source[1:] * 3).all()


@scenario
def view_in_a_device_function():
    base = cuda.to_device(np.zeros((4, 16), np.int32))
    number_rows[1, (8, pick(4, 5))](base[:, ::2])
    return base.copy_to_host()[:, 14].tolist() == [0, 1, 2, 3]


kept_until_exit = cuda.device_array(32)
run_all()
