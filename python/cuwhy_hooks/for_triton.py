"""Triton's machine code carries its PTX and lines already."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any

from . import arguments, patching
from .arguments import ARRAY, UNKNOWN, Form


def form_of(value: Any) -> Form:
    stride = getattr(value, "stride", None)
    return (ARRAY, value.dtype, value.shape, stride(), "") if stride else UNKNOWN


def expand(names: tuple[str, ...], forms: tuple[Form, ...]) -> Iterator[dict[str, Any]]:
    for name, form in zip(names, forms):
        argument = arguments.argument(form, name)
        yield {**argument, "strides": [stride * argument["item_size"] for stride in argument["strides"]]}


def hook_launches(triton: Any, loss: str) -> None:
    os.environ.pop("TRITON_DISABLE_LINE_INFO", None)
    launcher_type = sys.modules["triton.backends.nvidia.driver"].CudaLauncher
    descriptions = arguments.Descriptions("Triton", expand, is_compiled_to_fit=True)

    def note_signature(_: None, launcher: Any, src: Any, *args: Any, **kwargs: Any) -> None:
        # The kernel's arguments end the launcher's. A tuple or a descriptor becomes several parameters.
        items = enumerate(src.signature.items(), -len(src.signature))
        plain = itertools.takewhile(lambda item: isinstance(item[1][1], str) and "<" not in item[1][1], items)
        passed = {index: str(name) for index, (name, kind) in plain if kind != "constexpr"}
        launcher._cuwhy_parameters = (tuple(passed.values()), tuple(passed))

    def describe(launcher: Any, /, *args: Any, **kwargs: Any) -> int | None:
        names, indices = launcher._cuwhy_parameters
        return descriptions[names, tuple([form_of(args[index]) for index in indices])]  # type: ignore[no-any-return]

    patching.after(launcher_type, "__init__", loss, note_signature)
    patching.describe_launches(launcher_type, "__call__", loss, describe)
