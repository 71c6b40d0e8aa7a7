import pathlib

import cupy as cp

fill = cp.RawKernel(pathlib.Path(__file__).with_name("nested_kernel.cu").read_text(), "fill")


def make():
    # One element short.
    return cp.empty(31, cp.int32)


def launch(values):
    fill((1,), (32,), (values,))


values = make()
launch(values)
values.get()
