"""GPU kernels in plain Python, compiled to PTX or to native code for the CPU.

@cudapy.kernel
def scale(a, x):
    x[cudapy.idx] *= a

scale(len(x))(2.0, x)
"""

import builtins as _builtins
import importlib as _importlib
import typing as _typing

from cudapy import _absent, _intrinsics, creation, errors, kernels, runtime
from cudapy import types as types
from cudapy.creation import *
from cudapy.cuda_array import CudaArray as CudaArray
from cudapy.errors import *
from cudapy.kernels import *
from cudapy.runtime import *
from cudapy.types import *

if _typing.TYPE_CHECKING:
    from cudapy import array_api as array_api
    from cudapy import cuda as cuda
    from cudapy import numba as numba
    from cudapy import random as random
    from cudapy import sparse as sparse
    from cudapy._language import *  # pyright: ignore[reportMissingModuleSource]
    from cudapy.custom_rules import *
    from cudapy.derivatives import *
    from cudapy.jax_functions import *
    from cudapy.jitting import *
    from cudapy.primitives import *
    from cudapy.raw import *
    from cudapy.ufuncs import *

    # The compiler's private names that the package's own kernels use.
    _add_derivative: _typing.Any
    _broadcast: _typing.Any
    _in_numbas_kernel: _typing.Any
    _jit: _typing.Any
    _array_at: _typing.Any
    _refuse: _typing.Any
    _round_exactly: _typing.Any
    _tangent: _typing.Any

__version__ = "0.1.0"

# What is loaded at its first use, so that importing cudapy stays quick.
_LAZY_MODULES = ("array_api", "cuda", "numba", "random", "sparse")
_LAZY_NAMES = {
    "cudapy.custom_rules": ("custom_jvp",),
    "cudapy.derivatives": ("grad", "jvp", "stop_gradient", "value_and_grad", "vjp"),
    "cudapy.jax_functions": ("to_jax",),
    "cudapy.jitting": ("JitFunction", "autojit", "jit", "njit", "prange"),
    "cudapy.primitives": ("argsort", "filter", "map", "reduce", "scan", "sort", "zipWith"),
    "cudapy.ufuncs": ("guvectorize", "vectorize"),
    "cudapy.raw": ("In", "InOut", "Out", "SourceModule", "load_module"),
}
_MODULE_OF = {name: module for module, names in _LAZY_NAMES.items() for name in names}

_PUBLIC = {
    "CudaArray",
    *(name for module in (creation, errors, kernels, runtime, types) for name in module.__all__),
    *_intrinsics.members("cudapy"),
    *_LAZY_MODULES,
    *_MODULE_OF,
}


def _load(name: str) -> _typing.Any:
    if name in _LAZY_MODULES:
        value: _typing.Any = _importlib.import_module(f"cudapy.{name}")
    elif name in _MODULE_OF:
        value = getattr(_importlib.import_module(_MODULE_OF[name]), name)
    elif (value := _intrinsics.intrinsic(f"cudapy.{name}")) is None:
        raise _absent.in_package(name, _PUBLIC)
    globals()[name] = value
    return value


# Hidden from type checkers, which would take any name for one that it offers, and cannot compute a list.
if not _typing.TYPE_CHECKING:
    __getattr__ = _load
    __all__ = sorted(_PUBLIC.difference(vars(_builtins), ["numba"]))


def __dir__() -> list[str]:
    return sorted(_PUBLIC)
