"""Numba's view of the devices. Where there is no GPU, the CPU answers as device 0."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from cudapy import _native, runtime
from cudapy.errors import DeviceError

__all__ = [
    "CudaSupportError",
    "close",
    "cuda_error",
    "current_context",
    "detect",
    "get_current_device",
    "gpus",
    "is_available",
    "is_float16_supported",
    "is_supported_version",
    "list_devices",
    "require_context",
    "select_device",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])

CudaSupportError = DeviceError


class _Name(str):
    """Older versions of Numba gave bytes, which programs decode."""

    def decode(self, *_encoding: str) -> str:
        return str(self)


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.open: list[contextlib.AbstractContextManager[Any]] = []


class Device:
    """A device under Numba's attribute names. `with device:` makes it current."""

    _scopes = _Scopes()

    def __init__(self, device: runtime.Device) -> None:
        properties = device.properties
        self.cudapy_device = device
        self.id = device.ordinal if device.is_gpu else 0
        self.name = _Name(properties.model)
        self.compute_capability = properties.compute_capability
        self.supports_float16 = True
        self.COMPUTE_CAPABILITY_MAJOR, self.COMPUTE_CAPABILITY_MINOR = properties.compute_capability
        self.MULTIPROCESSOR_COUNT = properties.processors
        self.MAX_THREADS_PER_MULTI_PROCESSOR = self.MAX_THREADS_PER_MULTIPROCESSOR = (
            properties.threads_per_processor
        )
        self.WARP_SIZE = properties.warp_size
        self.MAX_THREADS_PER_BLOCK = properties.max_block_threads
        self.MAX_BLOCK_DIM_X, self.MAX_BLOCK_DIM_Y, self.MAX_BLOCK_DIM_Z = properties.max_block
        self.MAX_GRID_DIM_X, self.MAX_GRID_DIM_Y, self.MAX_GRID_DIM_Z = properties.max_grid
        self.MAX_SHARED_MEMORY_PER_BLOCK = properties.max_static_shared_bytes
        self.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = properties.max_shared_bytes
        self.COOPERATIVE_LAUNCH = 1

    def __repr__(self) -> str:
        return f"<device {self.cudapy_device}: {self.name}>"

    def __enter__(self) -> Device:
        scope = runtime.on(self.cudapy_device)
        scope.__enter__()
        self._scopes.open.append(scope)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._scopes.open.pop().__exit__(*exception)

    def reset(self) -> None:
        """Waits for the device and gives back its spare memory. Live arrays stay valid."""
        self.cudapy_device.synchronize()
        self.cudapy_device.trim_memory()


class Context:
    """The primary context of a device, which is the only one that cudapy uses."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def get_memory_info(self) -> runtime.MemoryInfo:
        return runtime.memory_info(self.device.cudapy_device)

    def synchronize(self) -> None:
        self.device.cudapy_device.synchronize()

    def reset(self) -> None:
        self.device.reset()


class _DeviceList:
    """The GPUs, found at first use."""

    def __iter__(self) -> Iterator[Device]:
        return (_adapter(device) for device in runtime.devices() if device.is_gpu)

    def __len__(self) -> int:
        return sum(device.is_gpu for device in runtime.devices())

    def __getitem__(self, number: int) -> Device:
        found = list(self) or [_adapter(_native.preferred_gpu())]
        if not -len(found) <= number < len(found):
            raise IndexError(f"there is no device {number}; the devices are {', '.join(map(repr, found))}")
        return found[number]

    def __repr__(self) -> str:
        return repr(list(self))

    @property
    def current(self) -> Device:
        return get_current_device()


@functools.cache
def _adapter(device: runtime.Device) -> Device:
    return Device(device)


gpus = _DeviceList()


def list_devices() -> _DeviceList:
    return gpus


def is_available() -> bool:
    """Whether there is a GPU. Without one, kernels still run, on the CPU."""
    return len(gpus) > 0


def is_supported_version() -> bool:
    return True


def is_float16_supported() -> bool:
    return True


def cuda_error() -> str | None:
    """Why no GPU can be used; None if one can."""
    return _native.driver_info()[1] or None


def get_current_device() -> Device:
    return _adapter(runtime.current_device())


def select_device(device_id: int) -> Device:
    """Makes a device current on this thread."""
    device = gpus[device_id]
    _native.select_device(device.cudapy_device)
    return device


def current_context(devnum: int | None = None) -> Context:
    return Context(get_current_device() if devnum is None else gpus[devnum])


def close() -> None:
    """Waits for all work, and withdraws this thread's `select_device`. Live arrays stay valid."""
    runtime.synchronize()
    _native.select_device(None)


def require_context(function: _Function) -> _Function:
    """Does nothing: a device is opened when it is first used."""
    return function


def detect() -> bool:
    """Prints the GPUs, and returns whether there is one."""
    print(f"Found {len(gpus)} CUDA devices")
    for gpu in gpus:
        major, minor = gpu.compute_capability
        print(f"  id {gpu.id}: {gpu.name}, compute capability {major}.{minor}")
    if not is_available():
        print(f"  {cuda_error()}; kernels run on the CPU")
    return is_available()
