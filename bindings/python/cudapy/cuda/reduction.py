"""`cuda.reduce`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import cudapy
from cudapy import _native
from cudapy.cuda.dispatchers import jit
from cudapy.cuda.memory import to_device
from cudapy.kernels import Kernel
from cudapy.ufuncs.base import for_numbas_gpu

__all__ = ["Reduce", "reduce"]


class Reduce:
    """Makes a reduction over arrays out of a function of two values."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._functor = functor

    @functools.cached_property
    def _combine(self) -> Any:
        """A plain function takes Numba's number rules."""
        combine = (
            jit(self._functor, device=True) if isinstance(self._functor, FunctionType) else self._functor
        )
        return for_numbas_gpu(combine) if isinstance(combine, Kernel) else combine

    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0
    ) -> Any:
        """Reduces `init` and the first `size` elements, into `res[0]` if that is given."""
        if arr.ndim != 1:
            raise TypeError(
                f"a reduction takes an array of one axis, not {arr.ndim}; flatten it with reshape(-1)"
            )
        values = to_device(arr if size is None else arr[:size], stream)
        with _native.to_stream(stream) or _native.current_stream(values.device):
            result = values.dtype.type(cudapy.reduce(self._combine, values, values.dtype.type(init)))
            if res is None:
                return result
            res[0] = result
        return None


reduce = Reduce
