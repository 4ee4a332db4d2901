"""What other libraries' arrays, streams and devices need beyond their protocols."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from cudapy import _native
from cudapy._native import Device, Stream

DLPACK_VERSION = (1, 0)
DLPACK_CPU = 1
DLPACK_CUDA = 2
_DLPACK_MANAGED = 13

_LEGACY_STREAM = 1
_PER_THREAD_STREAM = 2
_NO_ORDERING = -1
_LOWEST_STREAM_ADDRESS = 1 << 20


def _comes_from(kind: type, *libraries: str) -> bool:
    return any(str(base.__module__).partition(".")[0] in libraries for base in kind.__mro__)


def preferred_route(kind: type) -> str | None:
    """The way to read arrays of this type, where it is not the CUDA Array Interface.

    PyTorch's and JAX's interfaces name no stream. CuPy's is slow to build, and does not keep its stream alive.
    """
    if _comes_from(kind, "torch", "jax", "jaxlib"):
        return "dlpack"
    return "cupy" if issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ())) else None


def describe_cupy_array(array: Any) -> tuple[object, ...]:
    """Its address, dtype, shape and strides, its GPU's number, and CuPy's stream there with its handle."""
    memory = array.data
    ordinal = memory.device_id
    stream = sys.modules["cupy"].cuda.get_current_stream(ordinal)
    return memory.ptr, array.dtype, array.shape, array.strides, ordinal, stream, stream.ptr


def protocol_handle(stream: Stream) -> int:
    """Both protocols forbid 0, and call the default stream 1."""
    return stream.handle or _LEGACY_STREAM


def _call_dlpack(array: Any, stream: int | None) -> object:
    options = {} if stream is None else {"stream": stream}
    try:
        return array.__dlpack__(max_version=DLPACK_VERSION, **options)
    except TypeError:
        return array.__dlpack__(**options)


def request_capsule(array: Any) -> tuple[object, Stream | None, bool]:
    """The array's DLPack capsule, the stream in which its contents are ready, and whether it is immutable."""
    if not hasattr(array, "__dlpack__"):
        return array, None, False
    is_torch = _comes_from(type(array), "torch")
    immutable = _comes_from(type(array), "jax", "jaxlib")
    if is_torch:
        array = array.detach()
    kind, ordinal = array.__dlpack_device__()
    if kind not in (DLPACK_CUDA, _DLPACK_MANAGED):
        return _call_dlpack(array, None), None, immutable
    if is_torch:
        working = adopt_stream(sys.modules["torch"].cuda.current_stream(ordinal))
        return _call_dlpack(array, _NO_ORDERING), working, immutable
    device = Device(f"cuda:{ordinal}")
    stream = _native.current_stream(device)
    if stream.is_capturing:
        stream = _native.default_stream(device)
    return _call_dlpack(array, protocol_handle(stream)), stream, immutable


def interface_dtype(array: object, typestr: str, fields: Any) -> np.dtype[Any]:
    dtype = np.dtype(typestr)
    if dtype.kind == "V":
        # The interface cannot name bfloat16, and its lists of fields turn padding into fields.
        own = getattr(array, "dtype", None)
        dtype = own if isinstance(own, np.dtype) and own.kind == "V" else np.dtype(fields or typestr)
    if not dtype.isnative:
        raise TypeError(f"a device array must be in this machine's byte order, not {dtype}")
    return dtype


def gpu(ordinal: object = None) -> Device:
    """That GPU if it is a number, else the current GPU, else the first."""
    if isinstance(ordinal, int) and ordinal >= 0:
        return Device(f"cuda:{ordinal}")
    current = _native.current_device()
    return current if current.is_gpu else Device("cuda")


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, name) and "stream" in type(stream).__name__.lower():
            handle = getattr(stream, name)
            return int(getattr(handle, "value", handle) or 0)
    if not isinstance(stream, (int, np.integer)) or isinstance(stream, bool):
        raise TypeError(f"expected a stream, such as cudapy.Stream(), but got {type(stream).__name__}")
    return operator.index(stream)


def adopt_stream(stream: Any, device: Device | None = None) -> Stream:
    """Another library's stream, or a raw handle, as one of ours."""
    handle = _stream_handle(stream)
    if not (0 <= handle <= _PER_THREAD_STREAM or _LOWEST_STREAM_ADDRESS <= handle < 1 << 63):
        raise TypeError(
            f"{handle} is not a stream; in kernel[grid, block, stream, shared_bytes] the shared bytes come "
            "fourth, and the default stream is 0"
        )
    if device is None:
        device = gpu(getattr(stream, "device_index", getattr(stream, "device_id", None)))
    return _native.borrow_stream(device, handle, stream)


def order_for_consumer(array: _native.Array, stream: object) -> None:
    """Makes the stream that a DLPack consumer names wait for the array's contents."""
    if not array.device.is_gpu:
        if stream not in (None, _NO_ORDERING):
            raise BufferError("the array is on the CPU, which takes no stream")
    elif stream != _NO_ORDERING:
        consumer = adopt_stream(_LEGACY_STREAM if stream is None else stream, array.device)
        if not consumer.is_capturing:
            consumer.wait_stream(_native.producer(array))


def device_name(device: Any) -> str:
    """The name of a GPU's number, or of PyTorch's or CuPy's device."""
    if isinstance(device, (int, np.integer)) and not isinstance(device, bool):
        return f"cuda:{device}"
    if _comes_from(type(device), "torch"):
        return str(device)
    if _comes_from(type(device), "cupy"):
        return f"cuda:{device.id}"
    raise TypeError(
        f"expected a device or its name, such as 'cpu' or 'cuda:0', but got {type(device).__name__}"
    )


def dlpack_device(device: tuple[int, int]) -> Device:
    kind, ordinal = device
    if kind not in (DLPACK_CPU, DLPACK_CUDA):
        raise BufferError(f"cudapy cannot export to DLPack's device type {int(kind)}")
    return Device("cpu" if kind == DLPACK_CPU else f"cuda:{ordinal}")
