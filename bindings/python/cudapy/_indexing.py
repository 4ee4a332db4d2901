"""NumPy's indexing rules for device arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cudapy import _native

if TYPE_CHECKING:
    from cudapy.cuda_array import CudaArray

Key = tuple[Any, ...]

_BASIC = frozenset((int, slice, type(None), type(...)))


def as_key(index: object) -> Key:
    return index if isinstance(index, tuple) else (index,)


def _is_integer(part: object) -> bool:
    if isinstance(part, (np.ndarray, _native.Array)):
        return part.ndim == 0 and part.dtype.kind in "iu"
    return isinstance(part, (int, np.integer)) and not isinstance(part, bool)


def is_basic(key: Key) -> bool:
    """Whether the key selects a view."""
    return _BASIC.issuperset(map(type, key)) or all(type(part) in _BASIC or _is_integer(part) for part in key)


def field_view(array: _native.Array, name: str) -> CudaArray:
    fields = array.dtype.fields
    if fields is None or name not in fields:
        raise (IndexError if fields is None else ValueError)(f"the array's elements have no field '{name}'")
    dtype, offset = fields[name][:2]
    inner = np.empty(dtype.shape, dtype.base)
    shape, strides = array.shape + inner.shape, array.strides + inner.strides
    return _native.view(array, offset if array.size else 0, shape, strides, dtype.base)
