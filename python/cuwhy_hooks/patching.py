"""Wraps a package's functions so that a failure of ours costs only what the summary then names."""

from __future__ import annotations

import ctypes
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from . import layer

HEAP_TYPE, IMMUTABLE_TYPE = 1 << 9, 1 << 8
FLAGS_OFFSET = 168  # of PyTypeObject.tp_flags


def replace(owner: Any, name: str, wrapper: Any) -> None:
    """Sets a function of a module or a class, even of one that is written in C or Cython."""
    functools.update_wrapper(wrapper, getattr(owner, name), updated=())
    try:
        setattr(owner, name, wrapper)
    except TypeError:
        flags = ctypes.c_ulong.from_address(id(owner) + FLAGS_OFFSET)
        if flags.value != owner.__flags__:
            raise
        lock = IMMUTABLE_TYPE if sys.hexversion >= 0x030A0000 else HEAP_TYPE
        flags.value ^= lock
        try:
            setattr(owner, name, wrapper)
        finally:
            flags.value ^= lock


def change_arguments(owner: Any, name: str, loss: str, change: Callable[[dict[str, Any]], None]) -> None:
    """`change` may edit each call's arguments, which it gets by name. For calls that are rare."""
    original = getattr(owner, name)
    signature = inspect.signature(original)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            return original(*args, **kwargs)
        try:
            bound.apply_defaults()
            change(bound.arguments)
            args, kwargs = bound.args, bound.kwargs
        except Exception as error:
            layer.note_loss(loss, error)
        return original(*args, **kwargs)

    replace(owner, name, wrapper)


def after(owner: Any, name: str, loss: str, observe: Callable[..., None]) -> None:
    """`observe` gets each call's result, and then its arguments."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        try:
            observe(result, *args, **kwargs)
        except Exception as error:
            layer.note_loss(loss, error)
        return result

    replace(owner, name, wrapper)


def describe_launches(owner: Any, name: str, loss: str, describe: Callable[..., int | None]) -> None:
    """The function launches a kernel. `describe` gets the same arguments, and gives their arguments.Descriptions."""
    original = getattr(owner, name)
    set_next = layer.set_next_arguments

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            set_next(describe(*args, **kwargs))
        except Exception as error:
            reason = error.with_traceback(None)
        else:
            try:
                return original(*args, **kwargs)
            finally:
                set_next(None)
        # If the package refuses the call too, the mistake is the program's.
        result = original(*args, **kwargs)
        layer.note_loss(loss, reason)
        return result

    replace(owner, name, wrapper)
