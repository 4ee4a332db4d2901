"""The driver's classes, and its functions on memory. CUDA's own functions are not offered."""

import ctypes
import typing
from types import SimpleNamespace

from cudapy import _absent, _native
from cudapy.cuda import contexts, managers, pointers
from cudapy.cuda.contexts import Context, Device
from cudapy.cuda.managers import *  # noqa: F403
from cudapy.cuda.pointers import *  # noqa: F403
from cudapy.errors import DeviceError
from cudapy.runtime import Event, Stream

__all__ = ["Context", "CudaAPIError", "CudaSupportError", "Device", "Event", "Stream", "driver"]
__all__ += managers.__all__
__all__ += pointers.__all__

CudaAPIError = CudaDriverError = CudaSupportError = LinkerError = DeviceError


class Driver:
    is_initialized = True

    @property
    def is_available(self) -> bool:
        return contexts.is_available()

    @property
    def initialization_error(self) -> str | None:
        return contexts.cuda_error()

    def get_version(self) -> tuple[int, int]:
        """Of CUDA. It is (0, 0) without a driver."""
        version = _native.driver_info()[0]
        return version // 1000, version % 1000 // 10

    def get_device_count(self) -> int:
        return len(contexts.gpus)

    def get_device(self, devnum: int = 0) -> Device:
        device: Device = contexts.gpus[devnum]
        return device

    def __getattr__(self, name: str) -> typing.NoReturn:
        raise _absent.in_driver(__name__, name)


driver = Driver()
get_version = driver.get_version
drvapi = SimpleNamespace(cu_device_ptr=ctypes.c_size_t)


def _raise_driver_not_found() -> typing.NoReturn:
    raise DeviceError(_native.driver_info()[1])


if not typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _absent.in_driver(__name__, name)
