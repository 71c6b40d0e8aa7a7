"""What a launch is given, in the terms of facts::Passed (src/facts/facts.h)."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from . import layer

OTHER, ARRAY, ADDRESS, SCALAR, BYTES, HOST_ARRAY = range(6)

# A launch builds a plain tuple for each argument, which is quick to make and to look up:
# (kind, dtype, shape, strides in bytes, how the program passed it).
Form = Any
UNKNOWN: Form = (OTHER, None, (), (), "")

# The layer never frees a description. A program whose shapes keep changing goes on without them.
MOST_WITH_SHAPES = 20_000


def argument(form: Form, name: str = "") -> dict[str, Any]:
    kind, dtype, shape, strides, origin = form
    item_size = getattr(dtype, "itemsize", 0)
    size = 8 if kind in (ARRAY, ADDRESS) else item_size
    if kind == HOST_ARRAY:
        for extent in shape:
            size *= extent
    dtype_name = "" if dtype is None else getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]
    return {
        "kind": kind,
        "name": name,
        "dtype": "struct" if dtype_name.startswith(("void", "record")) else dtype_name,
        "item_size": item_size,
        "shape": [int(extent) for extent in shape or ()],
        "strides": [int(stride) for stride in strides or ()],
        "has_shape": shape is not None,
        "origin": origin,
        "offset": 0,
        "size": size,
    }


def save_source(text: str) -> str:
    """The launcher reads a kernel's declaration from there."""
    content = text.encode(errors="replace")
    path = os.path.join(os.environ["CUWHY_RUN"], hashlib.sha256(content).hexdigest()[:32] + ".cu")
    if not os.path.exists(path):
        with open(path, "wb") as file:
            file.write(content)
    return path


class Descriptions(dict):  # type: ignore[type-arg]
    """Maps (about, forms) to the layer's handle. `expand` turns those into arguments. An `about` that is a string is
    the kernel's source."""

    def __init__(
        self,
        package: str,
        expand: Callable[[Any, tuple[Form, ...]], Iterable[dict[str, Any]]],
        is_compiled_to_fit: bool = False,
    ) -> None:
        self._is_compiled_to_fit = is_compiled_to_fit
        self._package = package
        self._expand = expand

    def __missing__(self, key: tuple[Any, tuple[Form, ...]]) -> int | None:
        about, forms = key
        if len(self) >= MOST_WITH_SHAPES and any(form[0] == ARRAY and form[2] for form in forms):
            layer.note_loss("later arrays' strides are not checked", f"there were over {MOST_WITH_SHAPES:,} shapes")
            bare = tuple((ARRAY, form[1], None, None, form[4]) if form[0] == ARRAY else form for form in forms)
            return self[about, bare]  # type: ignore[no-any-return]
        passed = {
            "package": self._package,
            "is_compiled_to_fit": self._is_compiled_to_fit,
            "source": save_source(about) if isinstance(about, str) else "",
            "arguments": list(self._expand(about, forms)),
        }
        handle: int | None = layer.describe_arguments(json.dumps(passed).encode())
        self[key] = handle
        return handle
