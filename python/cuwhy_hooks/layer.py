"""The functions of the checking layer (src/layer/python_exports.cpp), which the launcher has preloaded."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_char_p, c_int, c_uint64, c_void_p

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from typing import Any

# PyDLL keeps the interpreter's lock, which is faster, and no other thread comes between a pool and its announcement.
process = ctypes.PyDLL(None)


def function(name: str, result: Any, *parameters: Any) -> Any:
    found = process[name]
    found.restype = result
    found.argtypes = parameters
    return found


read_stacks = function("cuwhyReadPythonStacks", None, c_void_p)
describe_arguments = function("cuwhyDescribeArguments", c_void_p, c_char_p)
set_next_arguments = function("cuwhySetNextArguments", None, c_void_p)
announce_block = function("cuwhyAnnounceBlock", c_uint64, c_uint64, c_uint64)
retire_block = function("cuwhyRetireBlock", None, c_uint64, c_uint64)
watch_torch_allocator = function("cuwhyWatchTorchAllocator", c_int)
_note_limitation = function("cuwhyNoteLimitation", None, c_char_p)
_hide_folder = function("cuwhyHidePythonFolder", None, c_char_p)

hidden_folders: set[str] = set()
_said: set[str] = set()


def hide_folder(folder: str) -> None:
    """No finding stands in there."""
    hidden_folders.add(folder + "/")
    _hide_folder(os.fsencode(folder))


def note_loss(loss: str, reason: object) -> None:
    """Puts a line into the summary, once."""
    if loss in _said:
        return
    _said.add(loss)
    if isinstance(reason, Exception):
        reason = f"cuwhy does not know this version of the package ({type(reason).__name__}: {reason})"
    _note_limitation(f"{loss}: {reason}".encode(errors="replace"))


class Block:
    """A block of a pool, for as long as this object lives: make it an attribute of the block's owner."""

    __slots__ = ("_address", "_id")
    _retire = retire_block  # globals may be gone at exit

    def __init__(self, address: int, size: int) -> None:
        self._id = self._address = 0
        self._id = announce_block(address, size)
        self._address = address

    def __del__(self) -> None:
        if self._id:
            self._retire(self._address, self._id)
