from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import arguments, layer, lines, patching
from .arguments import ADDRESS, ARRAY, BYTES, HOST_ARRAY, SCALAR, UNKNOWN, Form

PLAIN_ADDRESS: Form = (ADDRESS, None, (), (), "")


def hook_compiler(compiler: Any, loss: str) -> None:
    def add_lines(call: dict[str, Any]) -> None:
        source = lines.placed(str(call["source"]))
        # PyCUDA looks a source with an #include up in its cache without the #line directives.
        digest = hashlib.sha256(source.encode(errors="replace")).hexdigest()[:16]
        call.update(source=source, options=[*lines.with_line_option(call["options"]), f"-DCUWHY_SOURCE={digest}"])

    def keep_source(_: None, module: Any, source: object, *args: Any, **kwargs: Any) -> None:
        module._cuwhy_source = str(source)

    def pass_source_on(function: Any, module: Any, name: str) -> None:
        function._cuwhy_source = getattr(module, "_cuwhy_source", None)

    patching.change_arguments(compiler, "compile_plain", loss, add_lines)
    for module_type in (compiler.SourceModule, compiler.DynamicSourceModule):
        patching.after(module_type, "__init__", loss, keep_source)
    patching.after(compiler.CudaModule, "get_function", loss, pass_source_on)


def form_of_array(array: Any, origin: str = "") -> Form:
    if isinstance(array, (np.ndarray, np.generic)) or hasattr(array, "gpudata") and hasattr(array, "strides"):
        return (ARRAY, array.dtype, array.shape, array.strides, origin)
    interface = getattr(array, "__cuda_array_interface__", None)
    if not interface:
        return PLAIN_ADDRESS
    return (ARRAY, np.dtype(interface["typestr"]), tuple(interface["shape"]), tuple(interface.get("strides") or ()), "")


def form_of_allocation(allocation: Any) -> Form:
    """What was copied into it tells its type only once, since a kernel may leave anything there."""
    notes = getattr(allocation, "__dict__", {})
    copied = notes.pop("_cuwhy_content", PLAIN_ADDRESS)
    return notes.get("_cuwhy_array", copied)


class Readers(dict):  # type: ignore[type-arg]
    """Maps a type to the function that gives an argument's form, as PyCUDA's _build_arg_buf would pass it."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver

    def __missing__(self, kind: type) -> Callable[[Any], Form]:
        return self.setdefault(kind, self._reader(kind))  # type: ignore[no-any-return]

    def _reader(self, kind: type) -> Callable[[Any], Form]:
        driver = self._driver
        if issubclass(kind, np.number):
            return lambda value: (SCALAR, value.dtype, (), (), "")
        if issubclass(kind, (driver.DeviceAllocation, driver.PooledDeviceAllocation)):
            return form_of_allocation
        if issubclass(kind, driver.ArgumentHandler):
            origin = "drv." + kind.__name__
            return lambda value: form_of_array(value.array, origin)
        if issubclass(kind, np.ndarray):
            return lambda value: (
                form_of_array(value)
                if isinstance(value.base, driver.ManagedAllocationOrStub)
                else (HOST_ARRAY, value.dtype, value.shape, (), "")
            )
        if issubclass(kind, np.void):
            return lambda value: (BYTES, value.dtype, (), (), "")
        return form_of_array


def form_of_code(code: str) -> Form:
    """Of one item in the format that `prepare` makes."""
    if code == "P":
        return PLAIN_ADDRESS
    if code.endswith("s"):
        return (BYTES, np.dtype(f"V{code[:-1] or 1}"), (), (), "prepare")
    return (SCALAR, np.dtype(code), (), (), "prepare") if len(code) == 1 and code in "?bBhHiIlLqQefdFD" else UNKNOWN


def packed(_: str | None, forms: tuple[Form, ...]) -> Iterator[dict[str, Any]]:
    from pycuda._pvt_struct import calcsize

    codes = ""
    for form in forms:
        argument = arguments.argument(form)
        codes += {SCALAR: getattr(form[1], "char", ""), ARRAY: "P", ADDRESS: "P"}.get(form[0], f"{argument['size']}s")
        yield {**argument, "offset": calcsize(codes) - argument["size"]}


def hook_launches(driver: Any, loss: str) -> None:
    readers = Readers(driver)
    descriptions = arguments.Descriptions("PyCUDA", packed)

    def describe(function: Any, /, *args: Any, **kwargs: Any) -> int | None:
        forms = tuple([readers[type(value)](value) for value in args])
        return descriptions[function.__dict__.get("_cuwhy_source"), forms]  # type: ignore[no-any-return]

    def note_format(_: Any, function: Any, *args: Any, **kwargs: Any) -> None:
        forms = tuple(map(form_of_code, re.findall(r"\d*\S", function.arg_format)))
        function._cuwhy_prepared = None if any(form is UNKNOWN for form in forms) else forms

    def describe_prepared(function: Any, /, *args: Any, **kwargs: Any) -> int | None:
        prepared = function.__dict__.get("_cuwhy_prepared")
        if not prepared:
            return None
        pairs = zip(prepared, args[-len(prepared) :])
        forms = tuple([form_of_allocation(value) if form is PLAIN_ADDRESS else form for form, value in pairs])
        return descriptions[function.__dict__.get("_cuwhy_source"), forms]  # type: ignore[no-any-return]

    def note_content(_: None, dest: Any, src: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(dest, (driver.DeviceAllocation, driver.PooledDeviceAllocation)):
            dest._cuwhy_content = form_of_array(src, "memcpy_htod")

    patching.describe_launches(driver.Function, "__call__", loss, describe)
    patching.after(driver.Function, "prepare", loss, note_format)
    for name in ("prepared_call", "prepared_timed_call", "prepared_async_call"):
        patching.describe_launches(driver.Function, name, loss, describe_prepared)
    for name in ("memcpy_htod", "memcpy_htod_async"):
        patching.after(driver, name, loss, note_content)
    patching.after(driver, "to_device", loss, lambda made, bf_obj: note_content(None, made, bf_obj))


def hook_pool(driver: Any, loss: str) -> None:
    def announce(allocation: Any, pool: Any, size: int) -> None:
        allocation._cuwhy_block = layer.Block(int(allocation), int(size))

    def retire(_: None, allocation: Any) -> None:
        allocation._cuwhy_block = None

    patching.after(driver.DeviceMemoryPool, "allocate", loss, announce)
    patching.after(driver.PooledDeviceAllocation, "free", loss, retire)


def hook_arrays(gpuarray: Any, loss: str) -> None:
    """Prepared calls, and so ElementwiseKernel too, are given only an array's `gpudata`."""

    def note_type(_: None, array: Any, /, *args: Any, **kwargs: Any) -> None:
        notes = getattr(array.gpudata, "__dict__", {})
        # A view may have any type and order.
        notes["_cuwhy_array"] = PLAIN_ADDRESS if "_cuwhy_array" in notes else (ARRAY, array.dtype, array.shape, (), "")

    patching.after(gpuarray.GPUArray, "__init__", loss, note_type)
