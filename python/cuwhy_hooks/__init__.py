"""Tells the checking layer what only Python knows: types of arguments, blocks of pools, and where kernels stand.

No failure in here may reach the program. All of it runs on Python 3.8.
"""

import os
import sys

from . import imports

# A package's module, the function of ours that hooks it, and what is lost if that fails.
HOOKS = (
    ("pycuda.compiler", "for_pycuda.hook_compiler", "PyCUDA's kernels have no lines"),
    ("pycuda.driver", "for_pycuda.hook_launches", "the types of PyCUDA's arguments are not checked"),
    ("pycuda.driver", "for_pycuda.hook_pool", "overflows inside PyCUDA's pools are missed"),
    ("pycuda.gpuarray", "for_pycuda.hook_arrays", "the type behind a GPUArray's `gpudata` is not checked"),
    ("cupy.cuda.compiler", "for_cupy.hook_compiler", "CuPy's kernels have no lines"),
    ("cupy.cuda.memory", "for_cupy.hook_pool", "overflows inside CuPy's pools are missed"),
    ("cupy", "for_cupy.hook_launches", "the types of CuPy's arguments are not checked"),
    ("cupy", "for_cupy.hook_elementwise", "the arguments of CuPy's ElementwiseKernel have no names"),
    ("numba.cuda.dispatcher", "for_numba.hook_compiler", "Numba's kernels have no lines"),
    ("numba.cuda.dispatcher", "for_numba.hook_launches", "Numba's arguments have no names"),
    ("numba.cuda.debuginfo", "for_numba.hook_line_tables", "Numba may fail to link CUDA C++"),
    ("triton", "for_triton.hook_launches", "Triton's arguments have no names, and their strides are not checked"),
    ("torch", "for_torch.hook_pool", "overflows inside PyTorch's pool may be missed"),
    ("torch.utils.cpp_extension", "for_torch.hook_extensions", "PyTorch's extensions have no lines"),
)

# Documented settings that still get a package's PTX, though not its lines, if its compiler cannot be hooked.
FOR_PTX = {
    "pycuda.compiler": {"NVCC_PREPEND_FLAGS": "-lineinfo", "PYCUDA_DISABLE_CACHE": "1"},
    "cupy.cuda.compiler": {"CUPY_CACHE_IN_MEMORY": "1"},
}


def start() -> None:
    try:
        from . import layer, stacks

        stacks.begin()
    except (ImportError, AttributeError, OSError):
        return  # Without ctypes or the layer. The layer says so if this process uses CUDA.

    def hook(module_name: str) -> None:
        for name, function, loss in HOOKS:
            if name != module_name:
                continue
            try:
                layer.hide_folder(sys.modules["numba.cuda" if "numba" in name else name.partition(".")[0]].__path__[0])
                file, _, function = function.partition(".")
                getattr(__import__(f"{__name__}.{file}", fromlist=[function]), function)(sys.modules[name], loss)
            except Exception as error:
                layer.note_loss(loss, error)
                os.environ.update({**FOR_PTX.get(name, {}), **os.environ})

    sys.meta_path.insert(0, imports.Watcher({name for name, _, _ in HOOKS}, hook))
