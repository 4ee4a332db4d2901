"""NumPy's indexing rules for device arrays."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from cudapy import _native

if TYPE_CHECKING:
    from cudapy.cuda_array import CudaArray

Key = tuple[Any, ...]


def as_key(index: object) -> Key:
    return index if isinstance(index, tuple) else (index,)


def _is_integer(part: object) -> bool:
    if isinstance(part, (np.ndarray, _native.Array)):
        return part.ndim == 0 and part.dtype.kind in "iu"
    return isinstance(part, (int, np.integer)) and not isinstance(part, bool)


def is_basic(key: Key) -> bool:
    """Whether the key selects a view."""
    return all(
        part is None or part is Ellipsis or isinstance(part, slice) or _is_integer(part) for part in key
    )


def names_one_element(array: _native.Array, key: Key) -> bool:
    return len(key) == array.ndim and all(map(_is_integer, key))


def _spell_out(key: Key, rank: int) -> Key:
    """The key with one integer or slice for each axis."""
    gaps = [at for at, part in enumerate(key) if part is Ellipsis]
    indexed = sum(part is not None for part in key) - len(gaps)
    if len(gaps) > 1:
        raise IndexError("an index can have only one ellipsis ('...')")
    if indexed > rank:
        raise IndexError(f"too many indices: the array has {rank} dimensions, but {indexed} were indexed")
    at = gaps[0] if gaps else len(key)
    return key[:at] + (slice(None),) * (rank - indexed) + key[at + 1 :]


def basic_view(array: _native.Array, key: Key) -> CudaArray:
    axes = enumerate(zip(array.shape, array.strides, strict=True))
    offset = 0
    shape: list[int] = []
    strides: list[int] = []
    for part in _spell_out(key, array.ndim):
        if part is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (extent, stride) = next(axes)
        if isinstance(part, slice):
            kept = range(extent)[part]
            offset += kept.start * stride if kept else 0
            shape.append(len(kept))
            strides.append(stride * kept.step if len(kept) > 1 else stride)
            continue
        position = operator.index(part)
        if not -extent <= position < extent:
            raise IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
        offset += position % extent * stride
    return _native.view(array, offset if array.size else 0, shape, strides, None)


def field_view(array: _native.Array, name: str) -> CudaArray:
    fields = array.dtype.fields
    if fields is None or name not in fields:
        raise (IndexError if fields is None else ValueError)(f"the array's elements have no field '{name}'")
    dtype, offset = fields[name][:2]
    inner = np.empty(dtype.shape, dtype.base)
    shape, strides = array.shape + inner.shape, array.strides + inner.strides
    return _native.view(array, offset if array.size else 0, shape, strides, dtype.base)
