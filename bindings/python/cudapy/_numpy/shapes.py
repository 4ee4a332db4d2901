"""NumPy's functions that rearrange or join arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from cudapy import _native
from cudapy._parallel.loops import Axes, axes_of
from cudapy._parallel.placement import CallDevice, as_operand
from cudapy.cuda_array import CudaArray


def moveaxis(a: CudaArray, source: Any, destination: Any) -> CudaArray:
    sources, destinations = normalize_axis_tuple(source, a.ndim), normalize_axis_tuple(destination, a.ndim)
    if len(sources) != len(destinations):
        raise ValueError("source and destination must name the same number of axes")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in sources)
    return a.transpose([moved[place] if place in moved else next(others) for place in range(a.ndim)])


def expand_dims(a: CudaArray, axis: Any) -> CudaArray:
    rank = a.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    places = normalize_axis_tuple(axis, rank)
    return _native.basic_view(a, tuple(None if each in places else slice(None) for each in range(rank)))


def flip(m: CudaArray, axis: Axes = None) -> Any:
    axes = axes_of(m, axis)
    return m[(*(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim)), ...)]


def _on_one_device(arrays: Sequence[Any]) -> list[CudaArray]:
    operands = [as_operand(array) for array in arrays]
    home = CallDevice(operands)
    return [home.bring_array(operand) for operand in operands]


def concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> CudaArray:
    parts = [part.reshape(-1) if axis is None else part for part in _on_one_device(arrays)]
    first = parts[0]
    axis = normalize_axis_index(axis or 0, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.ndim != first.ndim or (part.shape[:axis], part.shape[axis + 1 :]) != (before, after):
            raise ValueError(
                f"arrays of shapes {first.shape} and {part.shape} cannot be joined along axis {axis}"
            )
    dtype = np.result_type(*(part.dtype for part in parts)) if dtype is None else dtype
    joined = _native.empty(
        (*before, sum(part.shape[axis] for part in parts), *after), dtype, "C", first.device, None
    )
    start = 0
    for part in parts:
        joined[(slice(None),) * axis + (slice(start, start + part.shape[axis]),)] = part
        start += part.shape[axis]
    return joined


def stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None) -> CudaArray:
    return concatenate([expand_dims(part, axis) for part in _on_one_device(arrays)], axis, dtype=dtype)


def unstack(x: CudaArray, /, *, axis: int = 0) -> tuple[CudaArray, ...]:
    moved = moveaxis(x, axis, 0)
    return tuple(moved[at, ...] for at in range(len(moved)))
