"""Shows the layer how to read this interpreter's frames (src/checker/python_stack.h)."""

import atexit
import ctypes
import os
import sys
from ctypes import c_char_p, c_int64, c_void_p

from . import layer

# By minor version, for 64-bit builds, from CPython's headers: the offsets of a thread state's frame, of that
# _PyCFrame's frame where there is one, and of a frame's caller, code and instruction; and the unit of the last, which
# is 0 where it is a pointer into the code object.
FRAMES = {
    8: (24, -1, 24, 32, 104, 1),
    9: (24, -1, 24, 32, 104, 1),
    10: (24, -1, 24, 32, 96, 2),
    11: (56, 8, 48, 32, 56, 0),
    12: (56, 0, 8, 0, 56, 0),
    13: (72, -1, 8, 0, 56, 0),
    14: (72, -1, 8, 0, 56, 0),
}
NUMBERS = ("frame", "inner_frame", "caller", "code", "instruction", "instruction_unit", "bytecode", "file", "name")
SYMBOLS = (
    "PyCode_Type",
    "PyGILState_GetThisThreadState",
    "PyCode_Addr2Line",
    "PyUnicode_GetLength",
    "PyUnicode_ReadChar",
)


class Interpreter(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in NUMBERS),
        *((name, c_void_p) for name in SYMBOLS),
        ("working_folder", c_char_p),
    )


def begin() -> None:
    layer.hide_folder(os.path.dirname(os.__file__))
    layer.hide_folder(os.path.dirname(__file__))
    frames = FRAMES.get(sys.version_info[1])
    if not frames or sys.abiflags or sys.implementation.name != "cpython":
        layer.read_stacks(None)
        layer.note_loss("calls have no Python lines", f"cuwhy does not know Python {sys.version.split()[0]}")
        return
    code = begin.__code__
    size = type(code).__basicsize__
    words = list((ctypes.c_uint64 * (size // 8)).from_address(id(code)))
    interpreter = Interpreter(
        *frames,
        size,
        8 * words.index(id(code.co_filename)),
        8 * words.index(id(code.co_name)),
        *(ctypes.cast(ctypes.pythonapi[name], c_void_p) for name in SYMBOLS),
        os.fsencode(os.getcwd() + "/"),
    )
    layer.read_stacks(ctypes.byref(interpreter))
    # The frames of daemon threads are freed under them when the interpreter ends.
    atexit.register(layer.read_stacks, None)
