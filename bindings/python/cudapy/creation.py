"""Functions that make arrays. They follow NumPy, and also take `device=` and `stream=`."""

from __future__ import annotations

from typing import Any

import numpy as np

from cudapy import _interchange, _native, _observed
from cudapy._host_data import HostArray
from cudapy._placement import as_source, in_foreign_stream, place, resolve_order
from cudapy.cuda_array import CudaArray

__all__ = [
    "arange",
    "array",
    "asarray",
    "ascontiguousarray",
    "asnumpy",
    "broadcast_to",
    "empty",
    "empty_like",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "pinned_empty",
    "zeros",
    "zeros_like",
]


@in_foreign_stream
def asarray(
    a: object,
    dtype: object = None,
    order: str | None = None,
    *,
    device: object = None,
    stream: object = None,
    copy: bool | None = None,
) -> CudaArray:
    """A device array, ours or another library's, is shared where it can be. Host data is always copied."""
    return place(a, dtype, order=order, device=device, stream=stream, copy=copy)


@in_foreign_stream
def array(
    a: object,
    dtype: object = None,
    *,
    order: str | None = None,
    device: object = None,
    stream: object = None,
    copy: bool | None = True,
) -> CudaArray:
    return place(a, dtype, order=order, device=device, stream=stream, copy=copy)


@in_foreign_stream
def ascontiguousarray(a: object, dtype: object = None) -> CudaArray:
    return place(a, dtype, order="C")


def asnumpy(a: object) -> HostArray:
    """Any array, from any device, as a NumPy array."""
    return a if isinstance(a, np.ndarray) else as_source(a).numpy()


def from_dlpack(x: object, /, *, device: object = None, copy: bool | None = None) -> CudaArray:
    """Shares the memory of anything that offers DLPack. A NumPy array gives an array on the CPU device."""
    wanted = None if device is None else _native.Device(device)
    shared = _interchange.import_array(x, wanted, copy=copy)
    if copy is False and wanted not in (None, shared.device):
        raise BufferError(f"the array is on {shared.device}, and cannot reach {wanted} without a copy")
    return place(shared, device=wanted, copy=copy)


def broadcast_to(a: object, shape: Any) -> CudaArray:
    """A read-only view."""
    return _native.broadcast_to(place(a), shape)


def empty(
    shape: Any, dtype: object = None, order: str = "C", *, device: object = None, stream: object = None
) -> CudaArray:
    return _native.unset(shape, np.float64 if dtype is None else dtype, order, device, stream)


def zeros(
    shape: Any, dtype: object = None, order: str = "C", *, device: object = None, stream: object = None
) -> CudaArray:
    return _native.zeros(shape, np.float64 if dtype is None else dtype, order, device, stream)


def ones(
    shape: Any, dtype: object = None, order: str = "C", *, device: object = None, stream: object = None
) -> CudaArray:
    return full(shape, 1, np.float64 if dtype is None else dtype, order, device=device, stream=stream)


@in_foreign_stream
def full(
    shape: Any,
    fill_value: object,
    dtype: object = None,
    order: str = "C",
    *,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    value = as_source(fill_value, dtype)
    result = _native.empty(shape, value.dtype if dtype is None else dtype, order, device, stream)
    _native.assign(result, value, stream, True)
    return result


def _like(
    model: object, dtype: object, order: str, shape: Any, device: object, stream: object
) -> dict[str, Any]:
    """The arguments that make an array like `model`, and on its device if it has one."""
    source = as_source(model)
    if device is None and not stream and (source is model or source.device.is_gpu):
        device = source.device
    return {
        "shape": source.shape if shape is None else shape,
        "dtype": source.dtype if dtype is None else dtype,
        "order": resolve_order(source, order),
        "device": device,
        "stream": stream,
    }


@in_foreign_stream
def empty_like(
    a: object,
    dtype: object = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    return empty(**_like(a, dtype, order, shape, device, stream))


@in_foreign_stream
def zeros_like(
    a: object,
    dtype: object = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    return zeros(**_like(a, dtype, order, shape, device, stream))


@in_foreign_stream
def ones_like(
    a: object,
    dtype: object = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    return ones(**_like(a, dtype, order, shape, device, stream))


@in_foreign_stream
def full_like(
    a: object,
    fill_value: object,
    dtype: object = None,
    order: str = "K",
    *,
    shape: Any = None,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    return full(fill_value=fill_value, **_like(a, dtype, order, shape, device, stream))


def _numpy_dtype(dtype: object) -> np.dtype[Any] | None:
    return None if dtype is None else _native.numpy_dtype(dtype)


def _on_host(bound: Any) -> Any:
    """A reduction such as `x.max()` leaves its result on the device."""
    return bound.numpy()[()] if isinstance(bound, CudaArray) else bound


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: object = None,
    *,
    device: object = None,
    stream: object = None,
) -> CudaArray:
    start, stop, step = map(_on_host, (start, stop, step))
    return place(np.arange(start, stop, step, dtype=_numpy_dtype(dtype)), device=device, stream=stream)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: object = None,
    axis: int = 0,
    *,
    device: object = None,
    stream: object = None,
) -> Any:
    wanted = _numpy_dtype(dtype)
    if _observed.is_differentiated(start) or _observed.is_differentiated(stop):
        from cudapy import _library

        samples = np.moveaxis(_library.function("numpy.linspace")(start, stop, num, bool(endpoint)), 0, axis)
        samples = np.floor(samples) if wanted is not None and wanted.kind in "iu" else samples
        step = (stop - start) * float(np.linspace(0, 1, num, endpoint, retstep=True)[1])
    else:
        samples, step = np.linspace(
            _on_host(start), _on_host(stop), num, endpoint, retstep=True, dtype=wanted, axis=axis
        )
    result = place(samples, wanted, device=device, stream=stream)
    return (result, step) if retstep else result


def pinned_empty(shape: Any, dtype: object = None, order: str = "C") -> HostArray:
    """A NumPy array in page-locked memory, which a GPU copies at full speed and without the host's help."""
    return _native.share_with_numpy(_native.pinned(shape, np.float64 if dtype is None else dtype, order))
