"""Keeps the elements that pass a test, in order.

The test runs once for each element and leaves one bit, so the result can be allocated at its exact size.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import cudapy as cp
from cudapy import _native, cuda
from cudapy._parallel.launching import ALL_LANES, WARP, divide_up, for_each
from cudapy._parallel.operands import Counter, read
from cudapy._parallel.reduction import Folding
from cudapy._parallel.scan import scan
from cudapy._parallel.workshop import SHARED, UNCHECKED, Function, Workshop
from cudapy.cuda_array import CudaArray

_WORDS_PER_WARP = 8


def select(
    test: Function, tested: CudaArray, kept: CudaArray | Counter, workshop: Workshop = SHARED
) -> CudaArray:
    """The elements of `kept` where those of `tested` pass. Both have one axis. It waits for the device."""
    device, length = tested.device, len(tested)
    dtype = kept.dtype if isinstance(kept, CudaArray) else np.dtype(np.int64)
    if _native.current_stream(device).is_capturing:
        raise ValueError("a graph cannot hold a selection, since the data decides the size of its result")
    if length == 0:
        return _native.empty(0, dtype, "C", device, None)

    words = divide_up(length, WARP)
    marks = _native.empty(words, np.uint32, "C", device, None)
    counts = _native.empty(words, np.uint8, "C", device, None)
    warps = divide_up(words, _WORDS_PER_WARP)
    workshop.kernel_of(_mark)(warps * WARP)(test, tested, marks, counts)
    ends = scan(Folding(operator.add, np.dtype(np.int64), workshop=UNCHECKED), counts)
    selected = _native.empty(int(ends[-1]), dtype, "C", device, None)
    for_each(_move_element, length, 1, (kept, marks, ends, selected), UNCHECKED)
    return selected


def _mark(test: Any, tested: Any, marks: Any, counts: Any) -> None:
    first, lane = cp.idx // WARP * _WORDS_PER_WARP, cp.idx % WARP
    indices = tuple((first + k) * WARP + lane for k in range(_WORDS_PER_WARP))
    values = tuple(tested[min(index, len(tested) - 1)] for index in indices)
    mine = cp.uint32(0)
    for k, value in enumerate(values):
        word = cuda.ballot_sync(ALL_LANES, indices[k] < len(tested) and bool(test(value)))
        mine = word if lane == k else mine
    if lane < _WORDS_PER_WARP and first + lane < len(marks):
        marks[first + lane] = mine
        counts[first + lane] = cuda.popc(mine)


def _move_element(index: Any, _y: Any, kept: Any, marks: Any, ends: Any, selected: Any) -> None:
    onwards = marks[index // WARP] >> (index % WARP)
    if onwards & 1:
        selected[ends[index // WARP] - cuda.popc(onwards)] = read(kept, (index,))
