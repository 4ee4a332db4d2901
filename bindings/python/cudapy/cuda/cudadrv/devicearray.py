"""The classes of arrays."""

from typing import Any

from cudapy.cuda._host_visible import HostVisibleArray
from cudapy.cuda.memory import DeviceNDArray, as_cuda_array, device_array_like, is_cuda_array, to_device
from cudapy.cuda_array import CudaArray

__all__ = [
    "DeviceNDArray",
    "DeviceNDArrayBase",
    "DeviceRecord",
    "ManagedNDArray",
    "MappedNDArray",
    "is_cuda_ndarray",
]

DeviceNDArrayBase = DeviceNDArray
ManagedNDArray = MappedNDArray = HostVisibleArray
from_array_like = device_array_like


class _AnyRecord(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, CudaArray) and instance.ndim == 0 and instance.dtype.names is not None


class DeviceRecord(metaclass=_AnyRecord):
    """An array of records that has no axes is one."""

    def __new__(cls, dtype: Any, stream: Any = 0, gpu_data: Any = None) -> Any:
        return DeviceNDArray((), (), dtype, stream, gpu_data)


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, (CudaArray, HostVisibleArray))


def require_cuda_ndarray(obj: object) -> None:
    if not is_cuda_ndarray(obj):
        raise ValueError(f"a {type(obj).__name__} is not a device array; copy it with cuda.to_device")


verify_cuda_ndarray_interface = require_cuda_ndarray


def auto_device(obj: Any, stream: Any = 0, copy: bool = True) -> tuple[CudaArray, bool]:
    """A device array, and whether it is a new one."""
    return (as_cuda_array(obj), False) if is_cuda_array(obj) else (to_device(obj, stream, copy), True)
