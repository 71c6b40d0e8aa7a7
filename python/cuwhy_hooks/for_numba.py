from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from . import arguments, patching
from .arguments import ARRAY, UNKNOWN


def hook_compiler(dispatcher: Any, loss: str) -> None:
    def add_lines(call: dict[str, Any]) -> None:
        if not call["targetoptions"].get("debug"):
            call["targetoptions"] = {**call["targetoptions"], "lineinfo": True}

    # Numba's cache does not tell kernels apart by their options.
    bare_key = dispatcher.CUDACache._index_key

    def index_key(*args: Any, **kwargs: Any) -> Any:
        return (bare_key(*args, **kwargs), "cuwhy")

    patching.replace(dispatcher.CUDACache, "_index_key", index_key)
    patching.change_arguments(dispatcher.CUDADispatcher, "__init__", loss, add_lines)


def flattened(kind: Any, name: str) -> Iterator[dict[str, Any]]:
    """The kernel's parameters for one argument, as Numba's _prepare_args passes it."""
    from numba.cuda.dispatcher import types

    if isinstance(kind, types.Array):
        yield from (arguments.argument(UNKNOWN, f"{name}.{field}") for field in ("meminfo", "base", "size", "itemsize"))
        yield arguments.argument((ARRAY, None, None, None, ""), name)
        for field in ("shape", "strides"):
            yield from (arguments.argument(UNKNOWN, f"{name}.{field}[{axis}]") for axis in range(kind.ndim))
    elif isinstance(kind, types.BaseTuple):
        for index, member in enumerate(kind):
            yield from flattened(member, f"{name}[{index}]")
    elif isinstance(kind, types.Complex):
        yield from (arguments.argument(UNKNOWN, f"{name}.{part}") for part in ("real", "imag"))
    else:
        yield arguments.argument(UNKNOWN, name)


def hook_launches(dispatcher: Any, loss: str) -> None:
    def name_parameters(_: None, owner: Any, kernel: Any, *args: Any, **kwargs: Any) -> None:
        # An extension may pass an argument as any other.
        names = () if kernel.extensions else inspect.signature(owner.py_func).parameters
        passed = [part for kind, name in zip(kernel.argument_types, names) for part in flattened(kind, name)]
        # The kernel is given shapes and strides, and is compiled for the types, so all its launches are alike.
        kernel._cuwhy_passed = arguments.Descriptions("Numba", lambda *_: passed, is_compiled_to_fit=True)[None, ()]

    patching.after(dispatcher.CUDADispatcher, "add_overload", loss, name_parameters)
    patching.describe_launches(dispatcher._Kernel, "launch", loss, lambda kernel, *args, **kwargs: kernel._cuwhy_passed)


def hook_line_tables(debuginfo: Any, loss: str) -> None:
    """LLVM links two modules only if they give a flag the same behaviour. NVRTC's is Error (1), and Numba's Warning."""

    def match_nvrtc(_: None, builder: Any) -> None:
        module = builder.module
        flags = module.get_named_metadata("llvm.module.flags").operands
        for index, flag in enumerate(flags):
            if flag.operands[1].string == "Debug Info Version":
                flags[index] = module.add_metadata([builder._const_int(1), *flag.operands[1:]])
        flags[:] = dict.fromkeys(flags)

    patching.after(debuginfo.CUDADIBuilder, "_set_module_flags", loss, match_nvrtc)
