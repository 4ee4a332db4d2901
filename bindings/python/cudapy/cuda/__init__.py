"""Stands in for `numba.cuda`. These are aliases and adapters over cudapy's own compiler and arrays."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from cudapy import _absent, _intrinsics, types
from cudapy.cuda import contexts, dispatchers, memory, reduction, streams
from cudapy.cuda.contexts import *
from cudapy.cuda.dispatchers import *
from cudapy.cuda.memory import *
from cudapy.cuda.reduction import *
from cudapy.cuda.streams import *

if _TYPE_CHECKING:
    from cudapy.cuda import libdevice as libdevice
    from cudapy.cuda import random as random

_LAZY_MODULES = ("libdevice", "random")

__all__ = sorted(
    {
        *(name for module in (contexts, dispatchers, memory, reduction, streams) for name in module.__all__),
        *_intrinsics.members(__name__),
    }
)


def _load(name: str) -> _Any:
    if name in _LAZY_MODULES:
        value: _Any = _importlib.import_module(f"{__name__}.{name}")
    elif name in types.__all__:
        value = getattr(types, name)
    elif (value := _intrinsics.intrinsic(f"{__name__}.{name}")) is None:
        raise _absent.in_cuda(name, __all__)
    globals()[name] = value
    return value


# Assigned, since mypy cannot type the calls of a `def __getattr__` from inside a cycle of imports.
__getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY_MODULES})
