"""The least of the driver API that a test needs to run PTX from Python."""

import array
import ctypes

cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def made(name, *arguments):
    """For a call whose first parameter is its result."""
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def start():
    call("cuInit", 0)
    call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))


def upload(data):
    address = made("cuMemAlloc_v2", ctypes.c_size_t(len(data)))
    call("cuMemcpyHtoD_v2", address, data, ctypes.c_size_t(len(data)))
    return address


def floats_at(address, count):
    buffer = ctypes.create_string_buffer(4 * count)
    call("cuMemcpyDtoH_v2", buffer, address, ctypes.c_size_t(4 * count))
    return array.array("f", buffer.raw).tolist()


def launch(module, name, blocks, threads, arguments, shared=0):
    function = made("cuModuleGetFunction", module, name.encode())
    pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
    call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, None, pointers, None)
