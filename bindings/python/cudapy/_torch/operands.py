"""Lays the operands of a launch out again from saved tensors, and takes its derivative on them.

Autograd knows tensors only by their values. So each operand gets a dense array of its own, except that those which
overlap a written one form a *group*, and keep their places in one piece of memory.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cudapy import _native
from cudapy._derivatives.places import Buffer, Place, is_inexact
from cudapy._native import Device
from cudapy._parallel.operands import may_overlap
from cudapy._placement import as_source
from cudapy._torch.library import in_current_stream, torch
from cudapy.cuda_array import CudaArray

_ALIGNMENT = 16


class Layout(NamedTuple):
    """An operand as it was. `start` is in bytes, and can be compared with those of the same `memory`."""

    memory: Any
    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    device: Device

    @staticmethod
    def of(array: CudaArray) -> Layout:
        return Layout(array.device, array.ptr, array.shape, array.strides, array.dtype, array.device)

    def place(self, buffer: Buffer, origin: int = 0) -> Place:
        return Place(buffer, self.start - origin, self.shape, self.strides, self.dtype)

    def bounds(self) -> tuple[int, int]:
        low, count = self.place(Buffer(0, self.device)).span()
        return low, low + count


def overlapping(layouts: Mapping[int, Layout], written: Sequence[int]) -> list[list[int]]:
    """The groups, by the positions of their operands."""
    groups: list[list[int]] = []
    for at in written:
        if at not in layouts:
            continue
        low, high = layouts[at].bounds()
        members = {at}
        for other, layout in layouts.items():
            if layout.memory == layouts[at].memory and max(low, layout.bounds()[0]) < min(
                high, layout.bounds()[1]
            ):
                members.add(other)
        members.update(*(group for group in groups if members.intersection(group)))
        groups = [group for group in groups if members.isdisjoint(group)] + [sorted(members)]
    return [group for group in groups if len(group) > 1]


def places_in(layouts: Mapping[int, Layout], group: Sequence[int]) -> dict[int, Place]:
    lows, highs = zip(*(layouts[at].bounds() for at in group), strict=True)
    origin = min(lows) - min(lows) % _ALIGNMENT
    buffer = Buffer(max(highs) - origin, layouts[group[0]].device)
    return {at: layouts[at].place(buffer, origin) for at in group}


def place_alone(layout: Layout) -> Place:
    """With its own strides, if they are dense."""
    item = layout.dtype.itemsize
    place = layout.place(Buffer(item * math.prod(layout.shape), layout.device), layout.start)
    if place.is_dense() and min(place.strides, default=0) >= 0:
        return place
    strides = [item * math.prod(layout.shape[axis + 1 :]) for axis in range(len(layout.shape))]
    return place._replace(strides=tuple(strides))


class Memory:
    """PyTorch allocates it, so that its CUDA graphs can hold it."""

    def __init__(self, zeroed: Container[Buffer] = ()) -> None:
        self._zeroed = zeroed
        self._tensors: dict[Buffer, Any] = {}

    def _tensor(self, buffer: Buffer) -> Any:
        if buffer not in self._tensors:
            make = torch.zeros if buffer in self._zeroed else torch.empty
            self._tensors[buffer] = make(buffer.size, dtype=torch.uint8, device=str(buffer.device))
        return self._tensors[buffer]

    def at(self, place: Place) -> CudaArray:
        return place.within(as_source(self._tensor(place.buffer)))

    def as_tensor(self, place: Place, dtype: Any) -> Any:
        """Of an operand that is in no group."""
        strides = [stride // place.dtype.itemsize for stride in place.strides]
        if place.buffer.size == 0:
            return torch.empty(place.shape, dtype=dtype, device=str(place.buffer.device))
        return self._tensor(place.buffer).view(dtype).as_strided(place.shape, strides)


def shared_buffers(places: Mapping[int, Place]) -> set[Buffer]:
    buffers = [place.buffer for place in places.values()]
    return {buffer for buffer in buffers if buffers.count(buffer) > 1}


def lay_out(places: Mapping[int, Place], values: Mapping[int, Any]) -> dict[int, CudaArray]:
    """An operand with no value gets memory that nothing has written."""
    memory, shared = Memory(), shared_buffers(places)
    arrays: dict[int, CudaArray] = {}
    for at, place in places.items():
        value = as_source(values[at]) if at in values else None
        if value is not None and place.buffer not in shared and value.strides == place.strides:
            # A compiler may have made one tensor of two that were equal.
            if not any(may_overlap(value, other) for other in arrays.values()):
                arrays[at] = value
                continue
        arrays[at] = memory.at(place)
        if value is not None:
            _native.assign(arrays[at], value, None, False)
    return arrays


def pull_back(
    bound: _native.BoundCall,
    count: int,
    places: Mapping[int, Place],
    values: Mapping[int, Any],
    cotangents: Mapping[int, Any],
    wanted: Mapping[int, Any],
) -> dict[int, Any]:
    """The gradients of the operands before the call, for the dtypes in `wanted`, from the cotangents after it."""
    with in_current_stream(bound.device):
        ragged = {at: value for at, value in values.items() if at not in places}
        arrays = {**lay_out(places, values), **ragged}
        shared = shared_buffers(places)
        # The others get their cotangents, or are left for a launch's adjoint to set.
        zeroed = shared | {
            place.buffer
            for at, place in places.items()
            if at not in cotangents and not (bound.is_launch and place.dtype.names is None)
        }
        memory = Memory(zeroed)
        carrying = {
            places[at].buffer
            for at in (*bound.written, *wanted)
            if at in places and is_inexact(places[at].dtype)
        }
        shadows: dict[int, Any] = {
            at: memory.at(place)
            for at, place in places.items()
            if place.buffer in carrying and at not in bound.fixed
        }
        for at, cotangent in cotangents.items():
            given = as_source(cotangent.resolve_conj().resolve_neg())
            if places[at].buffer in shared:
                np.add(shadows[at], given, out=shadows[at])
            else:
                _native.assign(shadows[at], given, None, False)
        states = [(False, False, False)] * count
        for at in shadows:
            is_unset = at not in cotangents and places[at].buffer not in zeroed
            is_spent = at not in wanted and places[at].buffer not in shared
            # `gradcheck` wants two backward passes to agree in every bit.
            states[at] = is_unset, is_spent, True
        bound.pull(list(map(arrays.get, range(count))), list(map(shadows.get, range(count))), states)
        gradients = {}
        for at, dtype in wanted.items():
            if places[at].buffer not in shared:
                gradients[at] = memory.as_tensor(places[at], dtype)
                continue
            if places[at].overlaps_itself():
                raise ValueError(
                    "an expanded tensor that overlaps a written one has no gradient; pass its clone()"
                )
            # Where two overlap, autograd adds their gradients.
            gradients[at] = torch.empty(places[at].shape, dtype=dtype, device=str(bound.device))
            _native.assign(as_source(gradients[at]), shadows[at], None, False)
            shadows[at][...] = np.zeros((), places[at].dtype)
        return gradients
