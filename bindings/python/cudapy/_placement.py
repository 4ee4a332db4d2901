"""How any data becomes an array on a device: shared where that is allowed, and otherwise copied."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import numpy as np

from cudapy import _host_data, _layouts, _native, _observed
from cudapy._native import Device

if TYPE_CHECKING:
    from cudapy.cuda_array import CudaArray

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_NOT_FOREIGN = (
    _native.Array,
    np.ndarray,
    np.generic,
    int,
    float,
    str,
    type,
    np.ufunc,
    type(None),
    FunctionType,
    slice,
)
_MOST_JOINED = 64


def in_foreign_stream(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """As a kernel does, the function works in the stream of the first GPU array of another library's."""

    @functools.wraps(function)
    def call(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        stream = _foreign_stream((*args, *keywords.values()))
        if stream is None or keywords.get("stream") or _native.selected_stream(stream.device) is not None:
            return function(*args, **keywords)
        with stream:
            return function(*args, **keywords)

    return call


def _foreign_stream(arguments: Iterable[Any], *, looks_inside: bool = True) -> _native.Stream | None:
    for argument in arguments:
        if isinstance(argument, _NOT_FOREIGN):
            continue
        if isinstance(argument, (list, tuple)):
            if (
                looks_inside
                and (stream := _foreign_stream(argument[:_MOST_JOINED], looks_inside=False)) is not None
            ):
                return stream
        elif (shared := _native.view_foreign(argument)) is not None and shared.device.is_gpu:
            return _native.producer(shared)
    return None


def place(
    data: object,
    dtype: object = None,
    *,
    order: str | None = None,
    device: object = None,
    stream: object = None,
    copy: bool | None = None,
) -> CudaArray:
    """`data` as an array of this type and order on this device, with `copy` as in `np.asarray`."""
    shared = _view_of(data)
    source = shared if shared is not None else _native.view_ndarray(_host_data.to_ndarray(data, dtype))
    chosen = _native.to_stream(stream)
    if device is None and chosen is not None:
        device = chosen.device
    elif device is None and (shared is data or source.device.is_gpu):
        device = source.device
    target = Device(device)
    wanted = source.dtype if dtype is None else _native.numpy_dtype(dtype)
    keeps_layout = order in (None, "K", "A") or _native.is_contiguous(source, order)
    if not copy and shared is not None and keeps_layout and (target, wanted) == (source.device, source.dtype):
        return source
    if copy is False:
        raise ValueError(f"this data cannot become an array on {target} without a copy")
    if source.is_ragged:
        _observed.before_export(source, "a copy of a ragged array")
        return _native.convert(source, wanted, "C", target, chosen)
    result = _native.empty(source.shape, wanted, resolve_order(source, order), target, chosen)
    if shared is None and source.size > 1:
        refuse_in_capture(result, chosen)
    _native.assign(result, source, chosen if target.is_gpu else None, False)
    return result


def resolve_order(model: _native.Array, order: str | None) -> str:
    """'K' and 'A' follow the model's layout."""
    if order not in (None, "K", "A"):
        return order
    return "F" if _native.is_contiguous(model, "F") and not _native.is_contiguous(model, "C") else "C"


def _view_of(data: object) -> CudaArray | None:
    """`data` without a copy, if it is a device array, ours or another library's."""
    if isinstance(data, _native.Array):
        return cast("CudaArray", data)
    if isinstance(data, (list, tuple)) and (joined := _observed.joined(data)) is not None:
        return cast("CudaArray", joined)
    if isinstance(data, (np.ndarray, np.generic)) or _host_data.is_python_data(data):
        return None
    return _native.view_foreign(data)


def as_source(data: object, dtype: object = None) -> CudaArray:
    """`data` where it lies, to be copied from. Host data is converted to `dtype` first."""
    shared = _view_of(data)
    return shared if shared is not None else _native.view_ndarray(_host_data.to_ndarray(data, dtype))


def source_for(target: CudaArray, data: object, stream: object, dtype: object = None) -> CudaArray:
    shared = _view_of(data)
    if shared is not None:
        return shared
    host = _host_data.to_ndarray(data, dtype)
    if host.size > 1:
        refuse_in_capture(target, stream)
    return _native.view_ndarray(host)


def refuse_in_capture(array: CudaArray, stream: object) -> None:
    """The CPU device cannot tell the host's memory from its own, so the check is made here."""
    if (_native.to_stream(stream) or _native.current_stream(array.device)).is_capturing:
        raise ValueError("a graph cannot hold a copy to or from the host; copy before or after the capture")


def wanted_ragged_dtype(data: object, dtype: object) -> np.dtype[Any] | None:
    """The dtype of the ragged array that `CudaArray(data, dtype)` asks for, if it asks for one."""
    given = None if dtype is None else _native.numpy_dtype(dtype)
    if given is not None and _layouts.row_element(given) is not None:
        return given
    if not _host_data.is_ragged(data):
        return None
    found = _host_data.ragged_dtype(data)
    if given is None:
        return found
    while (inner := _layouts.row_element(found)) is not None:
        found, given = inner, _layouts.row_dtype(given)
    return given


def from_rows(rows: Any, dtype: np.dtype[Any], device: object) -> CudaArray:
    element = _layouts.row_element(dtype)
    if element is None:
        return place(rows, dtype, device=Device(device))
    if device is None and len(rows) > 0 and isinstance(rows[0], _native.Array):
        device = rows[0].device
    return _native.ragged([from_rows(row, element, device) for row in rows], element, device, None)
