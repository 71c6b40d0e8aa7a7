"""Another process writes to memory of a pool."""

import ctypes
import os
import struct
import subprocess
import sys

from driver_calls import call, floats_at, made, start

PINNED = FILE_DESCRIPTOR = DEVICE = 1
NO_FLAGS, SIZE = ctypes.c_uint64(0), ctypes.c_size_t(8)

start()
if len(sys.argv) > 1:
    pool = made("cuMemPoolImportFromShareableHandle", ctypes.c_void_p(int(sys.argv[1])), FILE_DESCRIPTOR, NO_FLAGS)
    address = made("cuMemPoolImportPointer", pool, bytes.fromhex(sys.argv[2]))
    call("cuMemcpyHtoD_v2", address, struct.pack("2f", 3, 4), SIZE)
else:
    pool = made("cuMemPoolCreate", struct.pack("3i76x", PINNED, FILE_DESCRIPTOR, DEVICE))
    address = made("cuMemAllocFromPoolAsync", SIZE, pool, None)
    call("cuCtxSynchronize")
    descriptor, exported = ctypes.c_int(), ctypes.create_string_buffer(64)
    call("cuMemPoolExportToShareableHandle", ctypes.byref(descriptor), pool, FILE_DESCRIPTOR, NO_FLAGS)
    call("cuMemPoolExportPointer", exported, address)
    command = [sys.executable, "-B", __file__, str(descriptor.value), exported.raw.hex()]
    subprocess.run(command, pass_fds=[descriptor.value], check=True)
    os.close(descriptor.value)
    assert floats_at(address, 2) == [3, 4]
call("cuMemFreeAsync", address, None)
call("cuCtxSynchronize")
print("ok")
