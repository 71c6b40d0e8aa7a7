"""Calls a function once a module has been imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any


class Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec, then: Callable[[str], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._then = then

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._then(self._spec.name)


class Watcher:
    """An entry of sys.meta_path that leaves the finding to the others."""

    def __init__(self, names: set[str], then: Callable[[str], None]) -> None:
        self._names = names
        self._then = then

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        # Numba's finder asks all the others in turn, too.
        self._names.discard(name)
        try:
            specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, specs), None)
        finally:
            self._names.add(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec, self._then)  # type: ignore[assignment]
        return spec
