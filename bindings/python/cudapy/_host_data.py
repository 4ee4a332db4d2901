"""Python's and NumPy's data on its way to and from arrays."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from cudapy import _native

HostArray = np.ndarray[Any, np.dtype[Any]]

_SEQUENCES = (list, tuple, range)


def _is_instance(item: object) -> bool:
    return dataclasses.is_dataclass(item) and not isinstance(item, type)


def _first_leaf(data: Any) -> Any:
    while isinstance(data, _SEQUENCES) and not hasattr(data, "_fields") and len(data) > 0:
        data = data[0]
    return data


def _plain(data: Any) -> Any:
    """The same data, with dataclass instances as the tuples that NumPy takes for records."""
    if _is_instance(data):
        return tuple(_plain(getattr(data, field.name)) for field in dataclasses.fields(data))
    if isinstance(data, list):
        return [_plain(item) for item in data]
    return tuple(map(_plain, data)) if isinstance(data, tuple) else data


def _class_of_elements(data: object) -> type | None:
    leaf = _first_leaf(data)
    annotated = hasattr(leaf, "_fields") and getattr(type(leaf), "__annotations__", None)
    return type(leaf) if annotated or _is_instance(leaf) else None


def to_ndarray(data: Any, dtype: object = None) -> HostArray:
    """`np.asarray` in a type that kernels have, and in this machine's byte order."""
    if dtype is None:
        dtype = _class_of_elements(data)
    if dtype is None:
        data = np.asarray(data)
        if data.dtype.kind in "OUS" and data.dtype.names is None:
            raise TypeError(
                f"an array holds numbers of up to 64 bits, or records of them, but this data is {data.dtype}"
            )
        dtype = data.dtype
    wanted = _native.numpy_dtype(dtype)
    host = np.asarray(_plain(data) if wanted.names else data, wanted)
    # Records of different classes compare equal, so NumPy may have kept the other one.
    return host.view(wanted) if wanted.names else host


def narrowed(data: object) -> HostArray:
    """Python's numbers in 32 bits, unless a value needs more."""
    host = to_ndarray(data)
    narrow = {"i": np.int32, "f": np.float32, "c": np.complex64}.get(host.dtype.kind)
    if narrow is None or hasattr(_first_leaf(data), "dtype"):
        return host
    with np.errstate(over="ignore"):
        candidate: HostArray = host.astype(narrow)
    lost = candidate != host if host.dtype.kind == "i" else np.isinf(candidate) != np.isinf(host)
    return host if lost.any() else candidate


def is_python_data(data: object) -> bool:
    return isinstance(data, (*_SEQUENCES, int, float, complex))


def is_ragged(data: object) -> bool:
    """Whether it is a list of rows that differ in length, or that are device arrays."""
    if not isinstance(data, list) or not data or not isinstance(data[0], (list, np.ndarray, _native.Array)):
        return False
    if not all(
        isinstance(row, (list, np.ndarray, _native.Array)) and getattr(row, "ndim", 1) == 1 for row in data
    ):
        return False
    return isinstance(data[0], _native.Array) or len({len(row) for row in data}) > 1


class _Memory:
    def __init__(self, array: _native.Array) -> None:
        self.array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (array.ptr, array.readonly),
            "shape": array.shape,
            "strides": array.strides,
            "typestr": f"|V{array.itemsize}",
        }


def share_with_numpy(array: _native.Array) -> HostArray:
    """A NumPy view of an array in host memory, which it keeps alive."""
    if array.nbytes == 0:
        return np.empty(array.shape, array.dtype)
    return np.asarray(_Memory(array)).view(array.dtype)
