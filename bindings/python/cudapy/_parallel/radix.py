"""A stable radix sort of numbers, which may carry their positions along.

Keys move as the unsigned integers that have their bits. Each pass orders them by one byte of `rank(bits)`,
lowest first.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from cudapy import _native, cuda, types
from cudapy._parallel import onesweep, tuning
from cudapy._parallel.launching import divide_up, for_each_run
from cudapy._parallel.onesweep import RADIX, Pass, digit_of
from cudapy._parallel.operands import Counter, identity, read
from cudapy._parallel.reduction import Folding
from cudapy._parallel.scan import scan
from cudapy._parallel.workshop import UNCHECKED, Function
from cudapy.cuda_array import CudaArray

_LEAST_CHUNK = 1 << 15
_CHUNKS_PER_CORE = 4
_INFINITY_BITS = {
    "float16": 0x7C00,
    "bfloat16": 0x7F80,
    "float32": 0x7F80_0000,
    "float64": 0x7FF0_0000_0000_0000,
}


@functools.cache
def _ranking(name: str, bits: np.dtype[Any]) -> Function:
    """Maps a number's bits to an unsigned integer of the same order. Zeros are equal, and NaNs are last."""
    unsigned = bits.type
    sign = unsigned(1 << (8 * bits.itemsize - 1))
    infinity = unsigned(_INFINITY_BITS.get(name, 0))

    def rank_integer(key: Any) -> Any:
        return key ^ sign

    def rank_float(key: Any) -> Any:
        magnitude = key & ~sign
        rank = unsigned(sign - magnitude) if key & sign else magnitude | sign
        return ~unsigned(0) if magnitude > infinity else rank

    return rank_float if name in _INFINITY_BITS else rank_integer if name.startswith("int") else identity


def sort_keys(keys: CudaArray) -> CudaArray:
    """`keys` have one axis, and at least one element."""
    return _sort(keys, None, None).view(keys.dtype)


def sort_positions(keys: CudaArray, positions: CudaArray | Counter) -> CudaArray:
    """`positions`, as int64, in the order of their keys."""
    return _sort(keys, positions, np.dtype(np.uint32 if len(keys) <= 1 << 32 else np.int64))


def _sort(
    numbers: CudaArray, positions: CudaArray | Counter | None, carried: np.dtype[Any] | None
) -> CudaArray:
    device, length, places = numbers.device, len(numbers), numbers.itemsize
    keys = _native.view(numbers, 0, numbers.shape, numbers.strides, np.dtype(f"u{places}"))
    rank = _ranking(types.from_dtype(numbers.dtype).name, keys.dtype)
    run = onesweep.Sweeper(keys, rank, carried).run if tuning.uses_warps(device) else _run_in_chunks

    def empty(dtype: object) -> CudaArray:
        return _native.empty(length, dtype, "C", device, None)

    for place in range(places - 1):
        moved_keys, moved_positions = empty(keys.dtype), None if carried is None else empty(carried)
        run(Pass(rank, place, keys, positions, moved_keys, moved_positions))
        keys, positions = moved_keys, moved_positions
    result = empty(keys.dtype if carried is None else np.int64)
    run(Pass(rank, places - 1, keys, positions, *((result, None) if carried is None else (None, result))))
    return result


def _run_in_chunks(step: Pass) -> None:
    """For the CPU: each core counts the digits of its chunks, and then deals their keys out."""
    device, length = step.keys.device, len(step.keys)
    chunks = min(divide_up(length, _LEAST_CHUNK), _CHUNKS_PER_CORE * device.properties.processors)
    span = divide_up(length, chunks)
    counts = _native.empty((RADIX, chunks), np.int64, "C", device, None)
    for_each_run(_count_chunk, chunks, span, (step, span, counts), UNCHECKED, device)
    starts = scan(Folding(operator.add, counts.dtype, workshop=UNCHECKED), counts.reshape(-1), 0)
    for_each_run(_deal_chunk, chunks, span, (step, span, starts.reshape(counts.shape)), UNCHECKED, device)


def _count_chunk(chunk: Any, step: Any, span: Any, counts: Any) -> None:
    tally = cuda.local.array(RADIX, np.int64)
    tally[:] = 0
    for key in step.keys[chunk * span : (chunk + 1) * span]:
        tally[digit_of(step.rank(key), step.place)] += 1
    counts[:, chunk] = tally


def _deal_chunk(chunk: Any, step: Any, span: Any, starts: Any) -> None:
    free = cuda.local.array(RADIX, np.uint64)
    free[:] = starts[:, chunk]
    for index in range(chunk * span, min((chunk + 1) * span, len(step.keys))):
        key = step.keys[index]
        digit = digit_of(step.rank(key), step.place)
        target = free[digit]
        free[digit] = target + 1
        if step.moved_keys is not None:
            step.moved_keys[target] = key
        if step.positions is not None:
            step.moved_positions[target] = read(step.positions, (index,))
