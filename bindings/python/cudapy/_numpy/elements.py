"""NumPy's functions that work element by element but are not ufuncs."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cudapy import _native
from cudapy._numpy import repeats
from cudapy._parallel import loops
from cudapy._parallel.kernel_cache import Function
from cudapy._parallel.loops import DType, Loop
from cudapy._parallel.placement import NUMBERS, CallDevice, as_operand, as_output, weak_type_of
from cudapy.cuda_array import CudaArray

_BOOL = np.dtype(np.bool_)


@functools.cache
def _loop(function: Function, inputs: tuple[DType, ...], output: DType) -> Loop:
    return Loop(loops.converting(function, inputs, [output]), inputs, [output])


def _apply(
    function: Function, operands: list[Any], inputs: tuple[DType, ...], output: DType, out: Any = None
) -> Any:
    loop, given = _loop(function, inputs, output), tuple(operands)
    if CudaArray in map(type, given) and (layout := _native.layout_key(given, out)) is not None:
        repeat = repeats.known.get((function, layout))
        result = repeats.start((function, layout), loop, given, out) if repeat is None else repeat(given, out)
        if result is not None:
            return result
    home = CallDevice(operands if out is None else [*operands, as_output(out)])
    return loop.call(home, operands, [out])


def _common(*operands: Any) -> DType:
    return np.result_type(
        *(kind() if isinstance(kind, type) else kind for kind in map(weak_type_of, operands))
    )


def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    operands = [as_operand(operand) for operand in (condition, *choices)]
    dtype = _common(*operands[1:])
    return _apply(np.where, operands, (_BOOL, dtype, dtype), dtype)


def clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    array = as_operand(a)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    if not isinstance(array, NUMBERS) and array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None or high is None:
        bound = next((bound for bound in (low, high) if bound is not None), array)
        return (np.minimum if low is None else np.maximum)(array, bound, out=out)
    operands = [array, as_operand(low), as_operand(high)]
    dtype = _common(*operands)
    return _apply(np.clip, operands, (dtype,) * 3, dtype, out)


def around(a: CudaArray, decimals: int = 0, out: Any = None) -> Any:
    dtype = np.dtype(np.float16) if a.dtype == _BOOL else a.dtype
    return _apply(np.round, [a, decimals], (dtype, np.dtype(np.int64)), dtype, out)


def angle(z: CudaArray, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag, z.real)
    return np.degrees(radians) if deg else radians


def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    operands = [as_operand(operand) for operand in (a, b, rtol, atol, equal_nan)]
    dtype = _common(*operands[:2], 1.0)
    real = np.result_type(np.finfo(dtype).dtype, np.float32)
    return _apply(np.isclose, operands, (dtype, dtype, real, real, _BOOL), _BOOL)


def allclose(*args: Any, **keywords: Any) -> bool:
    return bool(np.all(isclose(*args, **keywords)))
