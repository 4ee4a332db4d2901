"""Stable sorting along the last axis, in NumPy's order, for any element type.

A complex number, a tuple or a record is a list of numeric keys, which are sorted from the last to the first.
The number of an element's row is one more key.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from cudapy import _native
from cudapy._parallel import elementwise, radix
from cudapy._parallel.operands import Counter
from cudapy._parallel.workshop import UNCHECKED
from cudapy.cuda_array import CudaArray


def sort(array: CudaArray) -> CudaArray:
    if array.size == 0:
        return array.copy()
    if array.ndim == 1 and array.dtype.names is None and array.dtype.kind != "c":
        return radix.sort_keys(array)
    flat = array.reshape(-1)
    return gather(flat, _flat_order(flat, array.shape[-1])).reshape(array.shape)


def argsort(array: CudaArray) -> CudaArray:
    if array.size == 0:
        return _native.empty(array.shape, np.int64, "C", array.device, None)
    order = _flat_order(array.reshape(-1), array.shape[-1])
    if array.ndim > 1:
        elementwise.store(operator.mod, [order, array.shape[-1]], [order], UNCHECKED)
    return order.reshape(array.shape)


def gather(array: CudaArray, indices: CudaArray) -> CudaArray:
    """`array[indices]` for an array of one axis. A bad index fails as in a kernel."""
    return elementwise.produce(_element_at, [indices, (array,)], array.dtype, array.device)


def _element_at(index: Any, whole: Any) -> Any:
    (array,) = whole
    return array[index]


def _flat_order(flat: CudaArray, row_length: int) -> CudaArray:
    last, *others = reversed(list(_keys_of(flat)))
    order = radix.sort_positions(last, Counter((1,)))
    for keys in others:
        order = radix.sort_positions(gather(keys, order), order)
    if row_length < len(flat):
        narrowest = np.min_scalar_type(len(flat) // row_length - 1)
        rows = elementwise.produce(operator.floordiv, [order, row_length], narrowest, flat.device, UNCHECKED)
        order = radix.sort_positions(rows, order)
    return order


def _keys_of(flat: CudaArray) -> Iterator[CudaArray]:
    """Arrays of real numbers, the most significant first."""
    if flat.dtype.names is not None:
        for name in flat.dtype.names:
            field = flat[name]
            for position in np.ndindex(field.shape[1:]):
                yield from _keys_of(field[(slice(None), *position)].copy())
    elif flat.dtype.kind == "c":
        yield elementwise.produce(_nan_class, [flat], np.dtype(np.uint8), flat.device)
        yield from (flat.real, flat.imag)
    else:
        yield flat


def _nan_class(number: Any) -> Any:
    return 2 * math.isnan(number.real) + math.isnan(number.imag)
