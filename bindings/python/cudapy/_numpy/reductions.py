"""NumPy's reductions and running totals. A result with no axes is still an array, so nothing waits for it."""

from __future__ import annotations

import functools
import operator
import warnings
from typing import Any

import numpy as np

from cudapy import _layouts, _native
from cudapy._numpy.libraries import not_offered
from cudapy._parallel import elementwise, loops, reduction
from cudapy._parallel.loops import Axes, DType
from cudapy._parallel.operands import Counter, identity
from cudapy._parallel.placement import Site, as_operand, as_output
from cudapy._parallel.reduction import Folding
from cudapy._parallel.workshop import UNCHECKED, Function
from cudapy.cuda_array import CudaArray

# The ufuncs that are associative and commutative.
# fmt: off
_REORDERABLE = (
    np.add, np.multiply, np.minimum, np.maximum, np.fmin, np.fmax, np.logical_and, np.logical_or,
    np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.gcd, np.hypot, np.logaddexp,
    np.logaddexp2,
)
# fmt: on


def _is_narrow_float(dtype: DType) -> bool:
    return dtype == np.float16 or _layouts.is_bfloat16(dtype)


def _working(dtype: DType) -> DType:
    return np.dtype(np.float32) if _is_narrow_float(dtype) else dtype


def _place(array: Any, out: Any = None) -> tuple[Site, CudaArray]:
    operand = as_operand(array)
    site = Site([operand] if out is None else [operand, as_output(out)])
    return site, site.bring_array(operand)


@functools.cache
def _rule(ufunc: np.ufunc, element: DType, wanted: DType | None) -> tuple[Folding, DType, Any]:
    """How to fold, the dtype of NumPy's result, and the identity."""
    if ufunc not in _REORDERABLE:
        raise not_offered(f"{ufunc.__name__}.reduce, which is not associative,")
    start = element if wanted is None else wanted
    sample = np.zeros(1, np.float16 if _layouts.is_bfloat16(start) else start)
    dtype = ufunc.reduce(sample, dtype=None if wanted is None else sample.dtype).dtype
    neutral = None if ufunc.identity is None else ufunc.reduce(sample[:0], dtype=dtype)
    working = _working(dtype)
    folding = Folding(loops.converting(ufunc, [working] * 2, []), working, commutes=True, workshop=UNCHECKED)
    return folding, start if _is_narrow_float(dtype) and _is_narrow_float(start) else dtype, neutral


def _folding(ufunc: np.ufunc, array: CudaArray, dtype: Any) -> tuple[Folding, DType, Any]:
    return _rule(ufunc, array.dtype, None if dtype is None else _native.numpy_dtype(dtype))


def _finish(site: Site, totals: CudaArray, dtype: DType, shape: tuple[int, ...], out: Any) -> Any:
    result = totals if totals.dtype == dtype else totals.astype(dtype)
    return loops.deliver_to(site, result if result.shape == shape else result.reshape(shape), out)


def _or_else(value: Any, mask: Any, fill: Any) -> Any:
    return value if mask else fill


def reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    site, array = _place(a, out)
    axes = loops.axes_of(array, axis)
    folding, result, neutral = _folding(ufunc, array, getattr(out, "dtype", None) if dtype is None else dtype)
    if ufunc in (np.gcd, np.hypot) and initial is None:
        # A lone element must lose its sign too.
        initial = neutral
    operands: list[Any] = [array]
    transform: Function = identity
    if where is not True:
        if neutral is None and initial is None:
            raise ValueError(f"{ufunc.__name__} has no identity, so where= needs initial= too")
        mask = _native.broadcast_to(site.bring_array(as_operand(where)), array.shape)
        operands += [mask, folding.dtype.type(initial if neutral is None else neutral)]
        transform = _or_else
    totals = loops.reduce(ufunc.__name__, folding, operands, axes, (initial, neutral), transform)
    return _finish(site, totals, result, loops.reduced_shape(array.shape, axes, keepdims), out)


def accumulate(ufunc: np.ufunc, a: Any, axis: int | None = 0, dtype: Any = None, out: Any = None) -> Any:
    site, array = _place(a, out)
    if axis is None or array.ndim == 0:
        array, axis = array.reshape(-1), axis or 0
    folding, result, _ = _folding(ufunc, array, dtype)
    return _finish(site, loops.accumulate(folding, array, axis), result, array.shape, out)


def reduce_without_dtype(
    ufunc: np.ufunc, a: Any, axis: Axes = None, out: Any = None, *rest: Any, **more: Any
) -> Any:
    """For `min`, `max`, `any` and `all`."""
    dtype = np.bool_ if ufunc in (np.logical_or, np.logical_and) else None
    return reduce(ufunc, a, axis, dtype, out, *rest, **more)


def _inexact(array: CudaArray, dtype: Any) -> DType:
    if dtype is not None:
        return _native.numpy_dtype(dtype)
    return np.dtype(np.float64) if array.dtype.kind in "biu" else array.dtype


def _quotient(totals: CudaArray, count: float) -> CudaArray:
    if count <= 0:
        warnings.warn("too few elements to take a mean or a variance of", RuntimeWarning, stacklevel=4)
    elementwise.store(np.divide, [totals, float(max(count, 0))], [totals])
    return totals


def _mean_of(array: CudaArray, axes: tuple[int, ...], dtype: DType) -> CudaArray:
    """With the reduced axes kept."""
    totals = reduce(np.add, array, axes, _working(dtype), keepdims=True)
    return _quotient(totals, loops.count_along(array.shape, axes))


def mean(a: Any, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    site, array = _place(a, out)
    axes, result = loops.axes_of(array, axis), _inexact(array, dtype)
    return _finish(
        site, _mean_of(array, axes, result), result, loops.reduced_shape(array.shape, axes, keepdims), out
    )


def _squared_distance(value: Any, centre: Any) -> Any:
    difference = value - centre
    return difference.real * difference.real + difference.imag * difference.imag


def spread(
    finish: np.ufunc,
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Any:
    """`finish` of the variance."""
    site, array = _place(a, out)
    axes, inexact = loops.axes_of(array, axis), _inexact(array, dtype)
    result = np.finfo(inexact).dtype if inexact.kind == "c" else inexact
    folding, _, _ = _folding(np.add, array, result)
    operands = [array, _mean_of(array, axes, inexact)]
    totals = loops.reduce("add", folding, operands, axes, (None, 0), _squared_distance)
    variance = _quotient(totals, loops.count_along(array.shape, axes) - ddof)
    return _finish(site, finish(variance), result, loops.reduced_shape(array.shape, axes, keepdims), out)


def _pair(value: Any, index: Any) -> Any:
    return value, index


@functools.cache
def _keeping_first(extreme: np.ufunc) -> Function:
    def combine(left: Any, right: Any) -> Any:
        best = extreme(left[0], right[0])
        left_is_best = (left[0] == best) | (left[0] != left[0])
        right_is_best = (right[0] == best) | (right[0] != right[0])
        return best, np.where(left_is_best & (~right_is_best | (left[1] < right[1])), left[1], right[1])

    return combine


def position_of(
    extreme: np.ufunc, a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> Any:
    """Of the first element that is the `extreme`, or a NaN."""
    site, array = _place(a, out)
    axes = loops.axes_of(array, None if axis is None else operator.index(axis))
    if loops.count_along(array.shape, axes) == 0:
        raise ValueError(f"attempt to get the position of the {extreme.__name__} of an empty sequence")
    pair = _layouts.aggregate_dtype(tuple, [array.dtype, np.dtype(np.int64)])
    folding = Folding(_keeping_first(extreme), pair, commutes=True, workshop=UNCHECKED)
    pairs = reduction.fold(folding, [array, Counter.over(array.shape, axes)], axes, site.device, _pair)
    positions = pairs["f1"].copy()
    return _finish(site, positions, positions.dtype, loops.reduced_shape(array.shape, axes, keepdims), out)


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    site, array = _place(a)
    axes = loops.axes_of(array, axis)
    folding, _, _ = _folding(np.add, array, np.int64)
    totals = loops.reduce("add", folding, [array], axes, (None, 0), bool)
    return _finish(site, totals, folding.dtype, loops.reduced_shape(array.shape, axes, keepdims), None)
