"""Numba's ways to make arrays and move them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudapy import creation
from cudapy.cuda_array import CudaArray

__all__ = [
    "DeviceNDArray",
    "In",
    "InOut",
    "Out",
    "as_cuda_array",
    "defer_cleanup",
    "device_array",
    "device_array_like",
    "from_cuda_array_interface",
    "is_cuda_array",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "to_device",
]

DeviceNDArray = CudaArray


def _order_of(array: Any) -> str:
    """Fortran's order if the strides grow along the axes."""
    strides = [
        abs(stride)
        for stride, extent in zip(array.strides, array.shape, strict=True)
        if extent > 1 and stride
    ]
    return "F" if len(strides) > 1 and strides == sorted(set(strides)) else "C"


def _dense_order(shape: Any, dtype: Any, strides: Any, order: str) -> str:
    """The order that `strides` describe, if they are given."""
    if strides is None:
        return order
    extents = np.atleast_1d(shape).tolist()
    for candidate, step in (("C", -1), ("F", 1)):
        dense = np.cumprod([np.dtype(dtype).itemsize, *extents[::step]])[:-1][::step]
        if np.array_equal(dense, np.atleast_1d(strides)):
            return candidate
    raise ValueError(f"the strides {strides} are not dense; make a dense array and take a view of it")


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: CudaArray | None = None) -> CudaArray:
    """A device array with the contents of a host array. One that is on a device already is not copied."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if is_cuda_array(obj):
        return as_cuda_array(obj)
    host = np.asarray(obj)
    array = creation.empty(host.shape, host.dtype, order=_order_of(host), stream=stream)
    if copy:
        array.copy_to_device(host, stream)
    array._host = host
    return array


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> CudaArray:
    return creation.empty(shape, dtype, order=_dense_order(shape, dtype, strides, order), stream=stream)


def device_array_like(ary: Any, stream: Any = 0) -> CudaArray:
    return device_array(ary.shape, ary.dtype, order=_order_of(ary), stream=stream)


def pinned_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C") -> NDArray[Any]:
    return creation.pinned_empty(shape, dtype, order=_dense_order(shape, dtype, strides, order))


def pinned_array_like(ary: Any) -> NDArray[Any]:
    return pinned_array(ary.shape, ary.dtype, order=_order_of(ary))


def mapped_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    **_hints: bool,
) -> NDArray[Any]:
    """A pinned array. Launches copy it in and out, so the host and kernels see each other's writes."""
    return pinned_array(shape, dtype, strides, order)


managed_array = mapped_array


def mapped_array_like(ary: Any, stream: Any = 0, **_hints: bool) -> NDArray[Any]:
    return pinned_array_like(ary)


@contextlib.contextmanager
def pinned(*arylist: Any) -> Iterator[None]:
    """Does nothing: copies of ordinary memory already go through pinned buffers."""
    yield


@contextlib.contextmanager
def mapped(*arylist: Any, stream: Any = 0) -> Iterator[Any]:
    """Gives back the arrays themselves, which launches keep up to date."""
    yield arylist[0] if len(arylist) == 1 else list(arylist)


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    """Does nothing: freeing an array never waits for the device."""
    yield


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, CudaArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> CudaArray:
    """A view of another library's array. It is always ordered with that library's stream."""
    if isinstance(obj, np.ndarray) or not (is_cuda_array(obj) or hasattr(obj, "__dlpack__")):
        raise TypeError(f"a {type(obj).__name__} is not a device array; copy it with cuda.to_device")
    return creation.asarray(obj)


def from_cuda_array_interface(desc: dict[str, Any], owner: Any = None, sync: bool = True) -> CudaArray:
    return as_cuda_array(SimpleNamespace(__cuda_array_interface__=desc, owner=owner))


def In(array: Any) -> CudaArray:
    """An argument that is not copied back."""
    return to_device(array)


def InOut(array: Any) -> Any:
    """What any host array is already: copied in, and back if the kernel may write it."""
    return array


Out = InOut
