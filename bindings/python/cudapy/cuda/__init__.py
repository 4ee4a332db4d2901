"""Stands in for `numba.cuda`. These are aliases and adapters over cudapy's own compiler and arrays."""

import importlib as _importlib
import sys as _sys
import typing as _typing

from cudapy import _absent, _intrinsics
from cudapy import types as _types
from cudapy.cuda import (
    _hints,
    compiler,
    contexts,
    dispatchers,
    linking,
    managers,
    memory,
    reduction,
    streams,
    vector_types,
)
from cudapy.cuda.compiler import *
from cudapy.cuda.contexts import *
from cudapy.cuda.dispatchers import *
from cudapy.cuda.linking import *
from cudapy.cuda.managers import *
from cudapy.cuda.memory import *
from cudapy.cuda.reduction import *
from cudapy.cuda.streams import *

if _typing.TYPE_CHECKING:
    from cudapy.cuda import bf16 as bf16
    from cudapy.cuda import cudadrv as cudadrv
    from cudapy.cuda import libdevice as libdevice
    from cudapy.cuda import random as random
    from cudapy.cuda._language import *  # pyright: ignore[reportMissingModuleSource]
    from cudapy.types import *

# Numba's names for the modules.
api = intrinsics = stubs = _sys.modules[__name__]
args = memory
decorators = dispatcher = dispatchers

_LAZY_MODULES = ("bf16", "cudadrv", "errors", "libdevice", "random", "testing")
# What `numba.cuda` has from its other modules, or from Numba's.
_BORROWED = {
    **dict.fromkeys(("devicearray", "devices", "driver"), "cudapy.cuda.cudadrv"),
    **dict.fromkeys(("config", "core", "extending", "types"), "cudapy.numba"),
    **dict.fromkeys(("guvectorize", "literal_unroll", "vectorize"), "cudapy.numba"),
    "MemoryPointer": "cudapy.cuda.pointers",
    "KernelRuntimeError": "cudapy.cuda.errors",
    "runtime": "cudapy.cuda.cudadrv.runtime",
}

_PUBLIC = {
    *(
        name
        for module in (compiler, contexts, dispatchers, linking, managers, memory, reduction, streams)
        for name in module.__all__
    ),
    *_hints.catalogue.entries,
    *_intrinsics.members(__name__),
}


def _load(name: str) -> _typing.Any:
    if name in _LAZY_MODULES:
        value: _typing.Any = _importlib.import_module(f"{__name__}.{name}")
    elif name in _BORROWED:
        value = getattr(_importlib.import_module(_BORROWED[name]), name)
    elif name in _types.__all__:
        value = getattr(_types, name)
    elif name in _hints.catalogue.entries:
        value = _hints.catalogue[name]
    elif name in vector_types.NAMES:
        value = getattr(vector_types, name)
    elif (value := _intrinsics.intrinsic(f"{__name__}.{name}")) is None:
        raise _absent.in_cuda(name, _PUBLIC)
    globals()[name] = value
    return value


# Hidden from type checkers, which would take any name for one that it offers, and cannot compute a list.
if not _typing.TYPE_CHECKING:
    __getattr__ = _load
    __all__ = sorted(_PUBLIC - {"compile"})


def __dir__() -> list[str]:
    return sorted({*_PUBLIC, *_LAZY_MODULES})
