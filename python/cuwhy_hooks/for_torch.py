from __future__ import annotations

import os
from typing import Any

from . import layer, lines, patching


def hook_pool(torch: Any, loss: str) -> None:
    """PyTorch allocates without Python, so the layer follows its pool (src/layer/torch_pool.cpp)."""
    if torch.version.cuda and not (torch.__version__.startswith(("1.", "2.")) and layer.watch_torch_allocator()):
        layer.note_loss(loss, f"cuwhy does not know the allocator of PyTorch {torch.__version__}")


def hook_extensions(extensions: Any, loss: str) -> None:
    def add_option(call: dict[str, Any]) -> None:
        call["extra_cuda_cflags"] = lines.with_line_option(call["extra_cuda_cflags"])

    def place_sources(call: dict[str, Any]) -> None:
        sources = call["cuda_sources"]
        if sources:
            call["cuda_sources"] = [lines.placed(text) for text in ([sources] if isinstance(sources, str) else sources)]

    bare_folder = extensions._get_build_directory

    # So that neither kind of run makes the other build again.
    def own_folder(*args: Any, **kwargs: Any) -> str:
        folder = os.path.join(bare_folder(*args, **kwargs), "cuwhy")
        os.makedirs(folder, exist_ok=True)
        return folder

    patching.change_arguments(extensions, "_jit_compile", loss, add_option)
    patching.change_arguments(extensions, "load_inline", loss, place_sources)
    patching.replace(extensions, "_get_build_directory", own_folder)
