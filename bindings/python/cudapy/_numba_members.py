"""The members of Numba's `DeviceNDArray` that a `CudaArray` has under no other name."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from cudapy import _layouts, _native

if TYPE_CHECKING:
    from cudapy.cuda_array import CudaArray


class _Address(ctypes.c_void_p):
    """Programs take its `value`, or its `int`."""

    def __int__(self) -> int:
        return self.value or 0


class DeviceMemory:
    """An array's memory, from its first element."""

    def __init__(self, array: Any) -> None:
        self.owner = array
        self.device_pointer = self.device_ctypes_pointer = self.handle = _Address(array.ptr)
        self.device_pointer_value: int = array.ptr
        self.size = _layouts.byte_range(array.shape, array.strides, array.itemsize)[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceMemory) and (self.owner.ptr, self.size) == (
            other.owner.ptr,
            other.size,
        )

    def __hash__(self) -> int:
        return hash(self.owner.ptr)

    def own(self) -> DeviceMemory:
        return self

    def view(self, shape: Any, strides: Any, dtype: Any) -> CudaArray:
        shape, strides = np.atleast_1d(shape).tolist(), np.atleast_1d(strides).tolist()
        low, high = _layouts.byte_range(shape, strides, _native.numpy_dtype(dtype).itemsize)
        if low < 0 or high > self.size or min(shape, default=0) < 0 or self.owner.readonly:
            raise ValueError(
                f"an array of shape {shape} with strides {strides} needs more than these {self.size} writable bytes"
            )
        return _native.view(self.owner, 0, shape, strides, dtype)


class NumbaMembers:
    __slots__ = ()

    @property
    def gpu_data(self) -> DeviceMemory:
        return DeviceMemory(self)

    @property
    def alloc_size(self) -> int:
        return self.gpu_data.size

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return self.gpu_data.device_pointer

    @property
    def stream(self: Any) -> _native.Stream | int:
        """The stream that it was made in, or 0 for the default one."""
        stream = _native.producer(self)
        return 0 if stream == _native.default_stream(self.device) else stream

    @property
    def _numba_type_(self: Any) -> Any:
        """For an installed Numba's `typeof`."""
        numba = sys.modules.get("numba")
        if numba is None:
            raise AttributeError("an array has a _numba_type_ only once Numba is imported")
        layout = "C" if self.is_c_contiguous() else "F" if self.is_f_contiguous() else "A"
        return numba.types.Array(numba.from_dtype(self.dtype), self.ndim, layout)

    def bind(self: Any, stream: object = 0) -> Any:
        """A view. Copies that name no stream are ordered with every stream already."""
        return self.view()

    def split(self: Any, section: int, stream: object = 0) -> Iterator[Any]:
        """Views of `section` elements each."""
        if self.ndim != 1:
            raise ValueError(f"only an array of one axis can be split, and this one has {self.ndim}")
        return (self[start : start + section] for start in range(0, len(self), section))

    def getitem(self: Any, item: Any, stream: object = 0) -> Any:
        with _native.to_stream(stream) or _native.current_stream(self.device):
            return self[item]

    def setitem(self: Any, key: Any, value: object, stream: object = 0) -> None:
        with _native.to_stream(stream) or _native.current_stream(self.device):
            self[key] = value
