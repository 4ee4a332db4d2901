"""Makes the native recordings, and does their arithmetic."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cudapy import _native
from cudapy._derivatives.places import Buffer, Place, have_same_bytes, is_inexact
from cudapy._native import Device, Recording
from cudapy.cuda_array import CudaArray

_CPU_BUDGET = 640 << 20
_MOST_GPU_BUDGET = 6 << 30
_GPU_SHARE = 8


def least_budget(device: Device) -> int:
    """On a GPU the budget then grows as the square root of the series."""
    return (
        min(_MOST_GPU_BUDGET, device.properties.total_bytes // _GPU_SHARE) if device.is_gpu else _CPU_BUDGET
    )


def new_recording(device: Device, *, is_reverse: bool) -> Recording:
    return Recording(is_reverse, device, least_budget(device), add, have_same_bytes)


def inexact_parts(array: CudaArray) -> Iterator[CudaArray]:
    """The array itself, or views of its records' fields."""
    if array.dtype.names is not None:
        for name in array.dtype.names:
            yield from inexact_parts(array[name])
    elif is_inexact(array.dtype):
        yield array


def add(target: CudaArray, values: CudaArray) -> None:
    """Undoes a broadcast and a cast: `values` has the shape and the dtype that the target was read in."""
    for part, given in zip(
        inexact_parts(target), inexact_parts(values.to_device(target.device)), strict=True
    ):
        _add_numbers(part, given if part.dtype.kind == "c" else given.real)


def _add_numbers(target: Any, values: Any) -> None:
    if target.shape != values.shape or 0 in target.strides:
        # An assignment may also drop leading axes of extent 1.
        extra = values.ndim - target.ndim
        shape = ((1,) * extra + target.shape)[max(-extra, 0) :]
        strides = ((0,) * extra + target.strides)[max(-extra, 0) :]
        shape = tuple(extent if stride else 1 for extent, stride in zip(shape, strides, strict=True))
        if axes := tuple(axis for axis, extent in enumerate(shape) if extent != values.shape[axis]):
            values = np.sum(values, axes, keepdims=True)
        target = _native.view(target, 0, shape, strides, None)
    if not target.is_c_contiguous():
        place = Place(Buffer(0, target.device), 0, target.shape, target.strides, target.dtype)
        if place.overlaps_itself():
            return _scatter(target, place, values)
    target += values


def _scatter(target: CudaArray, place: Place, values: Any) -> None:
    item = place.dtype.itemsize
    low, count = place.span()
    steps = zip(np.indices(place.shape, sparse=True), place.strides, strict=True)
    positions = (sum(index * stride for index, stride in steps) - low) // item
    line: Any = _native.view(target, low, (count // item,), (item,), None)
    np.add.at(line, positions, values.astype(place.dtype, copy=False))
