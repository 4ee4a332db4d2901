"""What both sorts of ufunc share: their targets, their options, and the handling of a call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

import cudapy as cp
from cudapy import _functions, _native
from cudapy._native import Device
from cudapy._parallel.kernel_cache import KernelCache
from cudapy._parallel.placement import CallDevice, as_operand, as_output, is_foreign
from cudapy._pickling import PickledByValue
from cudapy._placement import in_foreign_stream
from cudapy.kernels import Kernel
from cudapy.options import Options, make_options

_CPU = functools.partial(Device, "cpu")
_TARGETS: dict[str | None, Callable[[], Device]] = {
    None: _native.current_device,
    "gpu": _native.preferred_gpu,
    "cuda": _native.preferred_gpu,
    "parallel": _CPU,
    "cpu": _CPU,
}
# Numba's, which ask for what is always so here.
_IDLE_OPTIONS = ("cache", "nopython")


def options_for(target: str | None, options: dict[str, Any]) -> Options:
    if not isinstance(target, str | None) or target not in _TARGETS:
        raise ValueError(f"the target is 'gpu', 'cuda', 'parallel', 'cpu' or None, not {target!r}")
    return make_options(**{name: value for name, value in options.items() if name not in _IDLE_OPTIONS})


def for_numbas_gpu(function: Kernel) -> Callable[..., Any]:
    """In compiled code, `function` with the built-ins of Numba's kernels, whatever launches it."""

    def call(*args: Any) -> Any:
        return cp._in_numbas_kernel(function, *args)

    call.__name__ = call.__qualname__ = function.__name__
    return call


class Ufunc(PickledByValue):
    __name__: str
    nin: int
    nout: int
    _KEYWORDS: tuple[str, ...]

    def __init__(self, function: Any, target: str | None, options: Options) -> None:
        self.py_func = _functions.as_function(function)
        functools.update_wrapper(self, self.py_func, updated=())
        self.target = target
        self._options = options
        # The function keeps its own number rules, wherever it is called from.
        self._kernel = Kernel(self.py_func, None, options)
        self._function: Any = for_numbas_gpu(self._kernel) if self._is_numba_cudas else self._kernel
        library = options._replace(rules="python")
        self._cache = KernelCache(library)
        self._cpu_cache = KernelCache(library, serial=True) if target == "cpu" else self._cache

    @property
    def nargs(self) -> int:
        return self.nin + self.nout

    def __repr__(self) -> str:
        return f"<cudapy ufunc {self.__name__}>"

    def __getitem__(self, geometry: Any) -> NoReturn:
        raise TypeError(
            f"{self.__name__}() is a ufunc, which picks its own threads; call it with no brackets"
        )

    @in_foreign_stream
    def __call__(self, *arguments: Any, out: Any = None, stream: Any = None, **keywords: Any) -> Any:
        inputs, outs = arguments[: self.nin], self._outputs(arguments, out)
        for operand in (*inputs, *outs):
            if is_foreign(operand):
                given = {"out": outs} if any(output is not None for output in outs) else {}
                return self._hand_over(operand, "__call__", inputs, {**given, **keywords})
        if unknown := [name for name in keywords if name not in self._KEYWORDS]:
            raise TypeError(
                f"{self.__name__}() has no keyword '{unknown[0]}'; it takes out, stream, {', '.join(self._KEYWORDS)}"
            )
        with self._in_stream(stream):
            operands = [as_operand(operand) for operand in inputs]
            outputs = [as_output(output, inputs) for output in outs if output is not None]
            home = self._site([*operands, *outputs])
            if self._is_numba_cudas and len(outputs) == len(outs):
                outs = tuple(outputs)
            return self._run(home, operands, outs, **keywords)

    def _run(self, home: CallDevice, operands: list[Any], outs: tuple[Any, ...], /) -> Any:
        raise NotImplementedError

    def _outputs(self, arguments: tuple[Any, ...], out: Any) -> tuple[Any, ...]:
        if not self.nin <= len(arguments) <= self.nargs:
            raise TypeError(
                f"{self.__name__}() takes {self.nin} inputs and up to {self.nout} outputs, "
                f"but was given {len(arguments)} arguments"
            )
        if out is None:
            return arguments[self.nin :] + (None,) * (self.nargs - len(arguments))
        if len(arguments) > self.nin:
            raise TypeError(f"{self.__name__}() was given outputs both by position and as out=")
        outs = out if isinstance(out, tuple) else (out,)
        if len(outs) != self.nout:
            raise ValueError(f"{self.__name__}() has {self.nout} outputs, but out= holds {len(outs)}")
        return outs

    def _hand_over(self, owner: Any, method: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Lets an array such as Dask's apply the ufunc to its parts."""
        if getattr(type(owner), "__array_ufunc__", None) is not None:
            result = owner.__array_ufunc__(self, method, *inputs, **keywords)
            if result is not NotImplemented:
                return result
        name = self.__name__ if method == "__call__" else f"{self.__name__}.{method}"
        raise TypeError(f"{name}() cannot take a {type(owner).__name__}; convert it with np.asarray()")

    @staticmethod
    def _in_stream(stream: object) -> contextlib.AbstractContextManager[object]:
        return _native.to_stream(stream) or contextlib.nullcontext()

    def _site(self, operands: Sequence[Any]) -> CallDevice:
        return CallDevice(operands, _TARGETS[self.target])

    @property
    def _is_numba_cudas(self) -> bool:
        """Such a ufunc converts some of the host's data to a signature that cannot hold it all, and gives back
        any output on a device as a `CudaArray`."""
        return self.target == "cuda" and self._options.rules == "numba"

    def _cache_on(self, device: Device) -> KernelCache:
        return self._cache if device.is_gpu else self._cpu_cache

    def _refuse_types(self, given: Sequence[Any], known: Sequence[Sequence[np.dtype[Any]]]) -> TypeError:
        def spelt(kinds: Sequence[Any]) -> str:
            return f"({', '.join(getattr(kind, '__name__', str(kind)) for kind in kinds)})"

        return TypeError(
            f"{self.__name__}() has no signature to which {spelt(given)} can be cast safely; it takes "
            f"{' or '.join(map(spelt, known))}. Convert the arguments, or add a signature"
        )
