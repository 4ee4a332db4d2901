"""Indexing by arrays of integers or booleans, through the array library. The elements stay on their device."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudapy import _host_data, _interchange, _native, _placement
from cudapy._indexing import Key
from cudapy._numpy import library
from cudapy._parallel.placement import as_operand
from cudapy.cuda_array import CudaArray


def _as_index(part: Any) -> Any:
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if isinstance(part, (list, tuple)) and np.size(part) == 0:
        return np.asarray(part, np.int64)
    if type(part) is CudaArray and part.ndim > 0 and part.dtype.kind in "biu":
        return part
    try:
        index = as_operand(part)
    except TypeError as error:
        raise IndexError(
            f"only integers, slices, ..., None and arrays of integers or booleans are indices: {error}"
        ) from None
    kind = np.asarray(index).dtype.kind if np.isscalar(index) else index.dtype.kind
    if kind not in "biu":
        raise IndexError("arrays used as indices must be of integer or boolean type")
    if np.ndim(index) == 0:
        return bool(index) if kind == "b" else int(index)
    return index


def split_key(array: Any, key: Key) -> tuple[Any, Key]:
    """The view that the key's slices leave, and the key for that view, as the library takes it."""
    slices: list[Any] = []
    parts: list[Any] = []
    for part in map(_as_index, key):
        if isinstance(part, bool):
            slices.append(None)
            parts.append(np.zeros(int(part), np.int64))
        elif part is None or part is Ellipsis or isinstance(part, slice):
            slices.append(part)
            parts.append(part if part is Ellipsis else slice)
        else:
            is_mask = not isinstance(part, int) and part.dtype.kind == "b"
            slices += [slice(None)] * (part.ndim if is_mask else 1)
            parts.append(part)
    return _native.basic_view(array, tuple(slices)) if isinstance(array, CudaArray) else array[
        tuple(slices)
    ], tuple(parts)


def _raise_failures(view: CudaArray, parts: Key) -> None:
    """A bad position from the host is reported at once. One that lies on the device fails as in a kernel."""
    stream = _native.current_stream(view.device)
    if any(isinstance(part, (np.ndarray, int)) for part in parts) and not stream.is_capturing:
        stream.synchronize()


@_placement.in_foreign_stream
def read(array: CudaArray, key: Key) -> Any:
    view, parts = split_key(array, key)
    if _native.layout_key((view, *(part for part in parts if part is not slice)), None) is not None:
        selected = library.run("cudapy._jit.select", (view, parts), {})
    else:
        selected = library.call("cudapy._jit.select", (view, parts), {})
    _raise_failures(view, parts)
    return selected


@_placement.in_foreign_stream
def write(array: CudaArray, key: Key, value: Any) -> None:
    view, parts = split_key(array, key)
    if not _interchange.has_dlpack(value) or isinstance(value, np.ndarray):
        value = _host_data.to_ndarray(value, array.dtype)
        value = value[()] if value.ndim == 0 and value.dtype.kind != "V" else value
    library.call("cudapy._jit.assign_selected", (view, parts, value), {}, writes_first=True)
    _raise_failures(view, parts)
