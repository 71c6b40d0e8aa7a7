from __future__ import annotations

from typing import Any

import numpy as np

from . import arguments, layer, lines, patching
from .arguments import ADDRESS, ARRAY, BYTES, HOST_ARRAY, SCALAR, UNKNOWN, Form


def hook_compiler(compiler: Any, loss: str) -> None:
    # The source and the options are both in the key of CuPy's cache, so a bare run keeps its own entries.
    def add_lines(call: dict[str, Any]) -> None:
        call.update(source=lines.placed(call["source"]), options=tuple(lines.with_line_option(call["options"])))

    patching.change_arguments(compiler, "_compile_with_cache_cuda", loss, add_lines)


def hook_pool(memory: Any, loss: str) -> None:
    # CuPy's own memory hooks would miss other threads.
    def announce(pointer: Any, pool: Any, size: int) -> None:
        if size:
            pointer.mem._cuwhy_block = layer.Block(pointer.ptr, int(size))

    patching.after(memory.MemoryPool, "malloc", loss, announce)


def hook_launches(cupy: Any, loss: str) -> None:
    array_type = cupy.ndarray
    by_type: dict[type, Form] = {
        type(None): (ADDRESS, None, (), (), "None"),
        cupy.cuda.MemoryPointer: (ADDRESS, None, (), (), ""),
        **{kind: (SCALAR, np.dtype(kind), (), (), kind.__name__) for kind in (bool, int, float, complex)},
    }

    # As cupy.cuda.function passes it.
    def form_of(value: Any) -> Form:
        if isinstance(value, array_type):
            return (ARRAY, value.dtype, value.shape, value.strides, "")
        if isinstance(value, np.generic):
            return (BYTES if isinstance(value, np.void) else SCALAR, value.dtype, (), (), "")
        if isinstance(value, np.ndarray):
            return (HOST_ARRAY, value.dtype, value.shape, (), "")
        return by_type.get(type(value), UNKNOWN)

    descriptions = arguments.Descriptions("CuPy", lambda _, forms: map(arguments.argument, forms))

    def describe(kernel: Any, grid: Any, block: Any, args: Any, **kwargs: Any) -> int | None:
        # An iterator would be used up.
        if not isinstance(args, (tuple, list)):
            return None
        return descriptions[kernel.code, tuple(map(form_of, args))]  # type: ignore[no-any-return]

    patching.describe_launches(cupy.RawKernel, "__call__", loss, describe)


def hook_elementwise(cupy: Any, loss: str) -> None:
    def expand(names: tuple[str, ...], _: object) -> Any:
        return (arguments.argument((ARRAY, None, None, None, ""), name) for name in names)

    descriptions = arguments.Descriptions("CuPy", expand, is_compiled_to_fit=True)

    def describe(kernel: Any, /, *args: Any, **kwargs: Any) -> int | None:
        return descriptions[tuple([param.name for param in kernel.params]), ()]  # type: ignore[no-any-return]

    patching.describe_launches(cupy.ElementwiseKernel, "__call__", loss, describe)
