"""Numba's untyped memory, and its functions that copy and fill bytes. Here each piece is an array's."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from cudapy import _layouts
from cudapy._numba_members import DeviceMemory
from cudapy.cuda import memory
from cudapy.cuda_array import CudaArray

__all__ = [
    "MemoryPointer",
    "device_ctypes_pointer",
    "device_memory_size",
    "device_memset",
    "device_pointer",
    "device_to_device",
    "device_to_host",
    "get_devptr_for_active_ctx",
    "host_pointer",
    "host_to_device",
    "memory_size_from_info",
]


class _Lease:
    """Lasts as long as the arrays over some memory, and the work that uses them."""

    def __init__(self, owner: Any, finalizer: Callable[[], object] | None) -> None:
        self.owner = owner
        if finalizer is not None:
            weakref.finalize(self, finalizer).atexit = False


class MemoryPointer(DeviceMemory):
    """`size` bytes of a device's memory, which `owner` keeps alive. `finalizer` is called when they are no longer used."""

    def __init__(
        self, context: Any, pointer: Any, size: int, owner: Any = None, finalizer: Any = None
    ) -> None:
        data = get_devptr_for_active_ctx(pointer), False
        interface = {"version": 3, "shape": (size,), "typestr": "|u1", "data": data}
        super().__init__(memory.from_cuda_array_interface(interface, _Lease(owner, finalizer)))
        self.context = context


def get_devptr_for_active_ctx(ptr: Any) -> int:
    """An address is the same on every device."""
    return int(getattr(ptr, "value", ptr) or 0)


def memory_size_from_info(shape: Any, strides: Any, itemsize: int) -> int:
    low, high = _layouts.byte_range(shape, strides, itemsize)
    return high - low


def _on_device(obj: Any, size: int) -> CudaArray:
    return memory.memory_of(obj).view(size, 1, np.uint8)


def _on_host(obj: Any, size: int) -> Any:
    """An array's bytes lie in the order of its memory."""
    dense = obj.T if isinstance(obj, np.ndarray) and obj.flags.f_contiguous else obj
    return np.frombuffer(dense, np.uint8, size)


def device_ctypes_pointer(obj: Any) -> Any:
    return memory.memory_of(obj).device_pointer


def device_pointer(obj: Any) -> int:
    return memory.memory_of(obj).device_pointer_value


def device_memory_size(devmem: Any) -> int:
    return memory.memory_of(devmem).size


def host_pointer(obj: Any, readonly: bool = False) -> int:
    return int(_on_host(obj, -1).ctypes.data)


def host_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    _on_device(dst, size).copy_to_device(_on_host(src, size), stream)


def device_to_host(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    _on_device(src, size).copy_to_host(_on_host(dst, size), stream)


def device_to_device(dst: Any, src: Any, size: int, stream: Any = 0) -> None:
    _on_device(dst, size).copy_to_device(_on_device(src, size), stream)


def device_memset(dst: Any, val: int, size: int, stream: Any = 0) -> None:
    _on_device(dst, size).setitem(..., val & 0xFF, stream)
