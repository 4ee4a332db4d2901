"""Python's and NumPy's data on its way to and from arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudapy import _aggregates, _interchange, _layouts, _native

HostArray = np.ndarray[Any, np.dtype[Any]]

_SEQUENCES = (list, tuple, range)


def _refuse_cycles(data: object) -> None:
    try:
        _aggregates.refuse_cycles(data)
    except RecursionError:
        raise ValueError("the list is nested too deeply, or holds itself") from None


def _first_leaf(data: Any) -> Any:
    while isinstance(data, _SEQUENCES) and not hasattr(data, "_fields") and len(data) > 0:
        data = data[0]
    return data


def _class_of_elements(data: object) -> type | None:
    leaf = _first_leaf(data)
    return type(leaf) if _aggregates.has_typed_fields(leaf) else None


def _is_opaque(dtype: np.dtype[Any]) -> bool:
    """Whether it is bfloat16 as NumPy holds it without `ml_dtypes`: two bytes that it cannot read."""
    return dtype.type is np.void and dtype.names is None


def _to_bfloat16(data: Any) -> HostArray:
    """The bits, rounded to the nearest and then to even."""
    values = np.asarray(data, np.float32)
    bits = values.view(np.uint32).astype(np.uint64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)


def readable(host: HostArray) -> HostArray:
    """The same values in a type that NumPy can show."""
    if not _is_opaque(host.dtype):
        return host
    return np.asarray(host.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def to_ndarray(data: Any, dtype: object = None) -> HostArray:
    """`np.asarray` in a type that kernels have, and in this machine's byte order."""
    _refuse_cycles(data)
    if dtype is None:
        dtype = _class_of_elements(data)
    if dtype is None:
        refused = "O" if _interchange.numba_is_replaced else "OUS"
        data = np.asarray(data)
        if data.dtype.kind in refused and data.dtype.names is None:
            raise TypeError(
                f"an array holds numbers of up to 64 bits, or records of them, but this data is {data.dtype}; "
                "pass a list or an array of numbers"
            )
        dtype = data.dtype
    wanted = _native.numpy_dtype(dtype)
    if _is_opaque(wanted) and getattr(data, "dtype", None) != wanted:
        return _to_bfloat16(data).view(wanted)
    host = np.asarray(_aggregates.as_records(data, wanted) if wanted.names else data, wanted)
    # Records of different classes compare equal, so NumPy may have kept the other one.
    return host.view(wanted) if wanted.names else host


def narrowed(data: object) -> HostArray:
    """Python's numbers in 32 bits, unless a value needs more."""
    host = to_ndarray(data)
    narrow = {"i": np.int32, "f": np.float32, "c": np.complex64}.get(host.dtype.kind)
    if narrow is None or hasattr(_first_leaf(data), "dtype"):
        return host
    with np.errstate(over="ignore", under="ignore"):
        candidate: HostArray = host.astype(narrow)
    is_spoilt = _is_spoilt(host.real, candidate.real) or _is_spoilt(host.imag, candidate.imag)
    return host if is_spoilt else candidate


def _is_spoilt(wide: HostArray, narrow: HostArray) -> bool:
    """Whether a whole number has changed, which covers overflow, or a value has underflowed."""
    must_be_kept = (wide == np.trunc(wide)) | (np.abs(narrow) < np.finfo(np.float32).smallest_normal)
    return bool((must_be_kept & (narrow != wide)).any())


def is_python_data(data: object) -> bool:
    return isinstance(data, (*_SEQUENCES, int, float, complex))


def _is_row(item: object) -> bool:
    return isinstance(item, list) or (isinstance(item, (np.ndarray, _native.Array)) and item.ndim == 1)


def is_ragged(data: object) -> bool:
    """Whether it is a list of rows that differ in length at some depth, or that are device arrays."""
    _refuse_cycles(data)
    level = data
    while isinstance(level, list) and level and all(map(_is_row, level)):
        if isinstance(level[0], _native.Array) or len(set(map(len, level))) > 1:
            return True
        level = [item for row in level if isinstance(row, list) and row and _is_row(row[0]) for item in row]
    return False


def ragged_dtype(rows: Any) -> np.dtype[Any]:
    """The dtype of a ragged array of these rows. Python's numbers are narrowed together."""
    typed = next((row for row in rows if hasattr(row, "dtype")), None)
    if typed is not None:
        return _layouts.row_dtype(typed.dtype)
    items = [item for row in rows for item in row]
    return _layouts.row_dtype(ragged_dtype(items) if items and _is_row(items[0]) else narrowed(items).dtype)


def before_write(array: object) -> None:
    """Tells the library that lent an array's memory of a write, also through a view by `share_with_numpy`."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, _native.Array):
        _native.before_write(array)
