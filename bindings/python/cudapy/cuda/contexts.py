"""Numba's view of the devices. Where there is no GPU, the CPU answers as device 0."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

from cudapy import _absent, _interchange, _native, runtime
from cudapy.cuda import memory, streams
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
    "is_bfloat16_supported",
    "is_float16_supported",
    "is_fp8_supported",
    "is_supported_version",
    "list_devices",
    "profile_start",
    "profile_stop",
    "profiling",
    "require_context",
    "select_device",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])

CudaSupportError = DeviceError

# What the CPU answers where it stands in for a GPU. Listings take an absent GPU to be the same.
_STAND_IN_CAPABILITY = (9, 0)
_STAND_IN_LIMITS = {
    "TOTAL_CONSTANT_MEMORY": 65536,
    "MAX_REGISTERS_PER_BLOCK": 65536,
    "MAX_REGISTERS_PER_MULTIPROCESSOR": 65536,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 233472,
    "MAX_BLOCKS_PER_MULTIPROCESSOR": 32,
    **dict.fromkeys(("CAN_MAP_HOST_MEMORY", "MANAGED_MEMORY", "UNIFIED_ADDRESSING"), 1),
}
# The numbers of the driver's `CU_DEVICE_ATTRIBUTE_` names.
_ATTRIBUTES = {
    "TOTAL_CONSTANT_MEMORY": 9,
    "MAX_REGISTERS_PER_BLOCK": 12,
    "CLOCK_RATE": 13,
    "KERNEL_EXEC_TIMEOUT": 17,
    "INTEGRATED": 18,
    "CAN_MAP_HOST_MEMORY": 19,
    "COMPUTE_MODE": 20,
    "CONCURRENT_KERNELS": 31,
    "ECC_ENABLED": 32,
    "PCI_BUS_ID": 33,
    "PCI_DEVICE_ID": 34,
    "MEMORY_CLOCK_RATE": 36,
    "GLOBAL_MEMORY_BUS_WIDTH": 37,
    "L2_CACHE_SIZE": 38,
    "ASYNC_ENGINE_COUNT": 40,
    "UNIFIED_ADDRESSING": 41,
    "PCI_DOMAIN_ID": 50,
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": 81,
    "MAX_REGISTERS_PER_MULTIPROCESSOR": 82,
    "MANAGED_MEMORY": 83,
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 87,
    "CONCURRENT_MANAGED_ACCESS": 89,
    "MAX_BLOCKS_PER_MULTIPROCESSOR": 106,
}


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
        self.supports_float16 = self.supports_bfloat16 = True
        self.supports_fp8 = False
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

    @property
    def compute_capability(self) -> tuple[int, int]:
        own = self.cudapy_device.properties.compute_capability
        return _STAND_IN_CAPABILITY if _interchange.cpu_stands_in() else own

    @property
    def uuid(self) -> str:
        """As `nvidia-smi` prints it. The CPU's is all zeros."""
        digits = _native.gpu_uuid(self.cudapy_device) if self.cudapy_device.is_gpu else [0] * 16
        return f"GPU-{uuid.UUID(bytes=bytes(digits))}"

    def __getattr__(self, name: str) -> int:
        if name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR"):
            return self.compute_capability[name.endswith("MINOR")]
        if name not in _ATTRIBUTES:
            raise AttributeError(
                f"a device has no attribute '{name}'; see cudapy.current_device().properties"
            )
        if _interchange.cpu_stands_in() and name in _STAND_IN_LIMITS:
            return _STAND_IN_LIMITS[name]
        if not self.cudapy_device.is_gpu:
            raise AttributeError(f"only a GPU has {name}, and this device is the CPU")
        return _native.gpu_attribute(self.cudapy_device, _ATTRIBUTES[name])

    def __repr__(self) -> str:
        return f"<device {self.cudapy_device}: {self.name}>"

    def __enter__(self) -> Device:
        scope = runtime.on(self.cudapy_device)
        scope.__enter__()
        self._scopes.open.append(scope)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._scopes.open.pop().__exit__(*exception)

    def get_primary_context(self) -> Context:
        return _context_of(self)

    def reset(self) -> None:
        """Waits for the device and gives back its spare memory. Live arrays stay valid."""
        self.cudapy_device.synchronize()
        self.cudapy_device.trim_memory()


class _Deallocations:
    """Numba's queue of memory to be freed. Here none waits, but a pool keeps what arrays have given back."""

    def __init__(self, device: runtime.Device) -> None:
        self.clear = device.trim_memory
        self.disable = contextlib.nullcontext
        self.is_disabled = False

    def __len__(self) -> int:
        return 0


class Context:
    """The primary context of a device, which is the only one that cudapy uses."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.deallocations = _Deallocations(device.cudapy_device)
        self.defer_cleanup = contextlib.nullcontext
        self.memory_manager: Any = self

    def push(self) -> None:
        self.device.__enter__()

    def pop(self) -> None:
        self.device.__exit__(None, None, None)

    def get_memory_info(self) -> runtime.MemoryInfo:
        return runtime.memory_info(self.device.cudapy_device)

    def create_stream(self) -> runtime.Stream:
        return runtime.Stream(self.device.cudapy_device)

    def create_event(self, timing: bool = True) -> runtime.Event:
        return runtime.Event(timing, self.device.cudapy_device)

    def get_default_stream(self) -> runtime.Stream:
        return runtime.default_stream(self.device.cudapy_device)

    get_legacy_default_stream = get_default_stream

    def get_per_thread_default_stream(self) -> runtime.Stream:
        with self.device:
            return streams.per_thread_default_stream()

    def create_external_stream(self, ptr: int) -> runtime.Stream:
        with self.device:
            return streams.external_stream(ptr)

    def memalloc(self, bytesize: int) -> Any:
        with self.device:
            return memory.device_array(bytesize, "u1").gpu_data

    def memhostalloc(
        self, bytesize: int, mapped: bool = False, portable: bool = False, wc: bool = False
    ) -> Any:
        with self.device:
            return (memory.mapped_array if mapped else memory.pinned_array)(bytesize, "u1")

    def memallocmanaged(self, bytesize: int, attach_global: bool = True) -> Any:
        with self.device:
            return memory.managed_array(bytesize, "u1")

    def __getattr__(self, name: str) -> NoReturn:
        raise _absent.in_driver("cudapy.cuda.cudadrv.driver", f"Context.{name}" if name[0] != "_" else name)

    def synchronize(self) -> None:
        self.device.cudapy_device.synchronize()

    def reset(self) -> None:
        self.device.reset()


class _DeviceList:
    """The GPUs, found at first use."""

    def __iter__(self) -> Iterator[Device]:
        return iter(self.lst)

    def __len__(self) -> int:
        return len(self.lst)

    @property
    def lst(self) -> list[Device]:
        return [
            _adapter(device) for device in runtime.devices() if device.is_gpu or _interchange.cpu_stands_in()
        ]

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return self.lst[number]
        found = self.lst or [_adapter(_native.preferred_gpu())]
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


_context_of = functools.cache(Context)
gpus = _DeviceList()


def list_devices() -> _DeviceList:
    return gpus


def is_available() -> bool:
    """Whether there is a GPU, or `cudapy.numba.install` has made the CPU one. Kernels run either way."""
    return os.environ.get("NUMBA_DISABLE_CUDA", "0") in ("", "0") and len(gpus) > 0


def is_supported_version() -> bool:
    return True


def is_float16_supported() -> bool:
    return True


def is_bfloat16_supported() -> bool:
    return True


def is_fp8_supported() -> bool:
    return False


def cuda_error() -> str | None:
    """Why no GPU can be used; None if one can."""
    return None if is_available() else _native.driver_info()[1] or "NUMBA_DISABLE_CUDA is set"


def get_current_device() -> Device:
    return _adapter(runtime.current_device())


def select_device(device_id: int) -> Device:
    """Makes a device current on this thread."""
    device: Device = gpus[device_id]
    _native.select_device(device.cudapy_device)
    return device


def current_context(devnum: int | None = None) -> Context:
    return _context_of(get_current_device() if devnum is None else gpus[devnum])


def close() -> None:
    """Waits for all work, and withdraws this thread's `select_device`. Live arrays stay valid."""
    runtime.synchronize()
    _native.select_device(None)


def profile_start() -> None:
    _native.set_profiling(runtime.current_device(), True)


def profile_stop() -> None:
    _native.set_profiling(runtime.current_device(), False)


@contextlib.contextmanager
def profiling() -> Iterator[None]:
    profile_start()
    try:
        yield
    finally:
        profile_stop()


def require_context(function: _Function) -> _Function:
    """Does nothing: a device is opened when it is first used."""
    return function


def detect() -> bool:
    """Prints the GPUs, and returns whether there is one."""
    print(f"Found {len(gpus)} CUDA devices")
    for gpu in gpus:
        major, minor = gpu.compute_capability
        print(f"  id {gpu.id}: {gpu.name}, compute capability {major}.{minor}")
    if problem := _native.driver_info()[1]:
        print(f"  {problem}; kernels run on the CPU")
    return is_available()
