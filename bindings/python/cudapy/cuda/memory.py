"""Numba's ways to make arrays and move them."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudapy import _interchange, _native, creation
from cudapy._numba_members import DeviceMemory
from cudapy.cuda._host_visible import HostVisibleArray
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
    "prepare_shape_strides_dtype",
    "to_device",
]

# A plug-in's `memalloc`.
allocate_elsewhere: Callable[[int], Any] | None = None


class _AnyCudaArray(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, CudaArray)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return subclass is cls or issubclass(subclass, CudaArray)


class DeviceNDArray(metaclass=_AnyCudaArray):
    """Every `CudaArray` is one. Calling it makes one, or a view of another's `gpu_data`."""

    def __new__(  # type: ignore[misc]
        cls, shape: Any, strides: Any, dtype: Any, stream: Any = 0, gpu_data: Any = None
    ) -> CudaArray:
        if gpu_data is None:
            return device_array(shape, dtype, strides, stream=stream)
        return memory_of(gpu_data).view(shape, strides, dtype)


def memory_of(obj: Any) -> DeviceMemory:
    """Of a device array, unless it is memory already."""
    if not isinstance(obj, DeviceMemory) and not is_cuda_array(obj) and not isinstance(obj, HostVisibleArray):
        raise TypeError(
            f"a {type(obj).__name__} is not device memory; pass an array's gpu_data, or wrap an address in a MemoryPointer"
        )
    return obj if isinstance(obj, DeviceMemory) else DeviceMemory(as_cuda_array(obj))


def _order_of(array: Any) -> str:
    """Fortran's order if the strides grow along the axes."""
    strides = [
        abs(stride)
        for stride, extent in zip(array.strides, array.shape, strict=True)
        if extent > 1 and stride
    ]
    return "F" if len(strides) > 1 and strides == sorted(set(strides)) else "C"


def prepare_shape_strides_dtype(shape: Any, strides: Any, dtype: Any, order: str) -> tuple[Any, Any, Any]:
    """As tuples and a dtype. Without strides, they are those of a dense array."""
    extents, dtype = tuple(map(operator.index, np.atleast_1d(shape).tolist())), _native.numpy_dtype(dtype)
    if strides is None or (np.size(strides) == 0 and extents):
        if order not in ("C", "F"):
            raise ValueError(f"the order is 'C' or 'F', not {order!r}")
        step = -1 if order == "C" else 1
        strides = np.cumprod([dtype.itemsize, *extents[::step]])[:-1][::step]
    return extents, tuple(np.atleast_1d(strides).tolist()), dtype


def _dense_order(shape: Any, dtype: Any, strides: Any, order: str) -> str:
    """The order that `strides` describe, if they are given."""
    if strides is None:
        return order
    for candidate in ("C", "F"):
        extents, dense, _ = prepare_shape_strides_dtype(shape, None, dtype, candidate)
        # The stride of an axis with one element is never used, nor any of an empty array.
        steps = zip(extents, dense, np.atleast_1d(strides), strict=True)
        if 0 in extents or all(extent == 1 or wanted == given for extent, wanted, given in steps):
            return candidate
    raise ValueError(f"the strides {strides} are not dense; make a dense array and take a view of it")


def to_device(obj: Any, stream: Any = 0, copy: bool = True, to: CudaArray | None = None) -> CudaArray:
    """A device array with the contents of a host array. One that is on a device already is not copied."""
    if to is not None:
        if copy:
            to.copy_to_device(obj, stream)
        return to
    if is_cuda_array(obj) and not isinstance(obj, np.ndarray):
        return as_cuda_array(obj)
    host = np.asarray(obj)
    array = device_array_like(host, stream)
    if copy:
        array.copy_to_device(host, stream)
    array._host = host
    return array


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: str = "C", stream: Any = 0
) -> CudaArray:
    order = _dense_order(shape, dtype, strides, order)
    if allocate_elsewhere is None or np.any(np.less_equal(shape, 0)):
        return creation.empty(shape, dtype, order=order, stream=stream)
    shape, strides, dtype = prepare_shape_strides_dtype(shape, None, dtype, order)
    return memory_of(allocate_elsewhere(math.prod(shape) * dtype.itemsize)).view(shape, strides, dtype)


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
    portable: bool = False,
    wc: bool = False,
) -> HostVisibleArray:
    """A NumPy array in pinned memory, which kernels read and write where it lies."""
    pinned = _native.pinned(shape, dtype, _dense_order(shape, dtype, strides, order))
    return HostVisibleArray.over(*_native.mapped(pinned))


def managed_array(
    shape: Any,
    dtype: Any = np.float64,
    strides: Any = None,
    order: str = "C",
    stream: Any = 0,
    attach_global: bool = True,
) -> HostVisibleArray:
    """A NumPy array whose pages the driver moves to the side that touches them."""
    return HostVisibleArray.over(*_native.managed(shape, dtype, _dense_order(shape, dtype, strides, order)))


def mapped_array_like(
    ary: Any, stream: Any = 0, portable: bool = False, wc: bool = False
) -> HostVisibleArray:
    return mapped_array(ary.shape, ary.dtype, order=_order_of(ary))


@contextlib.contextmanager
def pinned(*arylist: Any) -> Iterator[None]:
    """Does nothing: copies of ordinary memory already go through pinned buffers."""
    yield


@contextlib.contextmanager
def mapped(*arylist: Any, stream: Any = 0) -> Iterator[Any]:
    """Gives views of the arrays, which kernels read and write where they lie."""
    views = [HostVisibleArray.over(*_native.mapped(_native.view_ndarray(array))) for array in arylist]
    try:
        yield views[0] if len(views) == 1 else views
    finally:
        for view in views:
            view.unmap()


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    """Does nothing: freeing an array never waits for the device."""
    yield


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, CudaArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> CudaArray:
    """A view of another library's array. It is always ordered with that library's stream."""
    if isinstance(obj, HostVisibleArray) and (view := obj.on_device()) is not None:
        return view
    if isinstance(obj, np.ndarray) or not (is_cuda_array(obj) or _interchange.has_dlpack(obj)):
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
