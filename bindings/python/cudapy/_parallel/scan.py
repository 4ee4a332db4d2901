"""Running totals. A GPU reads and writes each element once; the CPU totals its segments first."""

from __future__ import annotations

from typing import Any

import cudapy as cp
from cudapy import _native, cuda
from cudapy._parallel import lookback, tuning
from cudapy._parallel.launching import (
    ALL_LANES,
    WARP,
    WARP_STEPS,
    Fixed,
    divide_up,
    for_each,
    for_each_run,
    kernel_of,
    unravel,
)
from cudapy._parallel.operands import identity
from cudapy._parallel.reduction import COLUMN_SPAN, ROW_SPAN, Folding, fold_columns, fold_rows
from cudapy.cuda_array import CudaArray


def scan(folding: Folding, array: CudaArray, initial: object = None) -> CudaArray:
    """Along the last axis. With `initial` it is exclusive, and starts from that."""
    totals = _native.empty(array.shape, folding.dtype, "C", array.device, None)
    if array.size == 0:
        return totals
    if array.ndim == 1 and tuning.uses_warps(array.device):
        _scan_in_one_pass(folding, array, initial, totals)
    else:
        _scan_by_segments(folding, array, initial, totals)
    return totals


def scan_columns(folding: Folding, array: CudaArray) -> CudaArray:
    """Along the middle one of three axes, inclusively. Neighbouring threads take neighbouring columns."""
    outer, length, width = array.shape
    totals = _native.empty(array.shape, folding.dtype, "C", array.device, None)
    if array.size == 0:
        return totals
    carries = None
    if length > COLUMN_SPAN:
        source = identity, (array,)
        carries = scan_columns(folding, fold_columns(folding, source, [outer], length, width, array.device))
    segments = outer, divide_up(length, COLUMN_SPAN)
    arguments = folding.combine, array, carries, segments, totals
    for_each(_scan_column, width, outer * segments[1], arguments, folding.style)
    return totals


def _scan_column(
    column: Any, y: Any, combine: Any, array: Any, carries: Any, segments: Any, totals: Any
) -> None:
    held = totals.dtype
    outer, segment = unravel(y, segments)
    start = segment * COLUMN_SPAN
    total = held(array[outer, start, column])
    if carries is not None and segment > 0:
        total = held(combine(held(carries[outer, segment - 1, column]), total))
    totals[outer, start, column] = total
    for index in range(start + 1, min(start + COLUMN_SPAN, array.shape[1])):
        total = held(combine(total, held(array[outer, index, column])))
        totals[outer, index, column] = total


def _scan_by_segments(folding: Folding, array: CudaArray, initial: object, totals: CudaArray) -> None:
    length = array.shape[-1]
    segments = (*array.shape[:-1], divide_up(length, ROW_SPAN))
    count = array.size // length * segments[-1]
    carries = None
    if segments[-1] > 1:
        partials = fold_rows(folding, (identity, (array,)), segments[:-1], length, array.device)
        carries = scan(folding, partials, initial)
    arguments = folding.combine, array, initial, carries, segments, totals
    for_each_run(_scan_segment, count, length, arguments, folding.style, array.device)


def _scan_segment(
    thread: Any, combine: Any, array: Any, initial: Any, carries: Any, segments: Any, totals: Any
) -> None:
    held = totals.dtype
    position = unravel(thread, segments)
    row, segment = position[:-1], position[-1]
    start = segment * ROW_SPAN
    if initial is None:
        total = held(array[(*row, start)])
        if carries is not None and segment > 0:
            total = held(combine(held(carries[(*row, segment - 1)]), total))
    else:
        total = held(initial if carries is None else carries[position])
    totals[(*row, start)] = total
    lag = 0 if initial is None else 1
    for index in range(start + 1, min(start + ROW_SPAN, array.shape[-1])):
        total = held(combine(total, held(array[(*row, index - lag)])))
        totals[(*row, index)] = total


def _scan_in_one_pass(folding: Folding, array: CudaArray, initial: object, totals: CudaArray) -> None:
    warps, rounds, items = tuning.scan_tile(folding.dtype.itemsize)
    tiles = divide_up(len(array), warps * rounds * WARP * items)
    states = lookback.new_states(tiles, folding.dtype, array.device)
    launch = kernel_of(_scan_tiles, folding.style.options)[tiles, warps * WARP]
    launch(folding.combine, array, initial, states, totals, warps, rounds, items)


def _scan_tiles(
    combine: Any,
    array: Any,
    initial: Any,
    states: Any,
    totals: Any,
    warps: Fixed,
    rounds: Fixed,
    items: Fixed,
) -> None:
    """A warp takes `rounds` stretches in a row, of which each lane holds `items` neighbours.

    No value from past the array's end is ever combined.
    """
    held = totals.dtype
    tile, warp, lane = cuda.blockIdx.x, cuda.threadIdx.x // WARP, cuda.threadIdx.x % WARP
    stretch = WARP * items
    tile_length = min(len(array) - tile * warps * rounds * stretch, warps * rounds * stretch)
    start = (tile * warps + warp) * rounds * stretch + lane * items
    left = tile_length - (warp * rounds * stretch + lane * items)

    values = cuda.local.array((rounds, items), held)
    _load(values, array, start)
    # For each round, the total of all that comes before this lane's elements in its warp.
    before = cuda.local.array(rounds, held)
    warp_totals = cuda.shared.array(warps, held)
    warp_total = _scan_in_warp(combine, values, before, left, lane)
    if lane == 0:
        warp_totals[warp] = warp_total
    cuda.syncthreads()

    carries = cuda.shared.array(warps, held)
    if warp == 0:
        _find_carries(
            combine, initial, states, warp_totals, divide_up(tile_length, rounds * stretch), carries
        )
    cuda.syncthreads()

    has_carry = initial is not None or tile > 0 or warp > 0
    carry = held(carries[warp]) if has_carry else warp_total
    for turn in cp.unroll(range(rounds)):
        is_first = turn == 0 and lane == 0
        prefix = carry if is_first else held(before[turn])
        if has_carry and not is_first and left > turn * stretch:
            prefix = held(combine(carry, prefix))
        if initial is not None:
            _shift_in(prefix, combine, values[turn], left - turn * stretch)
        elif has_carry or not is_first:
            _put_in_front(prefix, combine, values[turn], left - turn * stretch)
    _store(values, totals, start)


def _is_inside(values: Any, array: Any, start: Any) -> Any:
    rounds, items = values.shape
    return start <= len(array) - ((rounds - 1) * WARP + 1) * items


def _load(values: Any, array: Any, start: Any) -> None:
    rounds, items = values.shape
    if _is_inside(values, array, start):
        for n in cp.unroll(range(rounds * items)):
            values[n // items, n % items] = array[start + n // items * WARP * items + n % items]
    else:
        for n in cp.unroll(range(rounds * items)):
            index = start + n // items * WARP * items + n % items
            values[n // items, n % items] = array[min(index, len(array) - 1)]


def _store(values: Any, array: Any, start: Any) -> None:
    rounds, items = values.shape
    if _is_inside(values, array, start):
        for n in cp.unroll(range(rounds * items)):
            array[start + n // items * WARP * items + n % items] = values[n // items, n % items]
    else:
        for n in cp.unroll(range(rounds * items)):
            index = start + n // items * WARP * items + n % items
            if index < len(array):
                array[index] = values[n // items, n % items]


def _scan_lanes(combine: Any, held: Any, value: Any, lane: Any, is_real: Any) -> Any:
    for step in WARP_STEPS:
        earlier = cuda.shfl_up_sync(ALL_LANES, value, step)
        if lane >= step and is_real:
            value = held(combine(earlier, value))
    return value


def _scan_in_warp(combine: Any, values: Any, before: Any, left: Any, lane: Any) -> Any:
    """Scans each lane's neighbours and fills `before`. Gives the warp's total, if its part is whole."""
    held = values.dtype
    rounds, items = values.shape
    total = held(values[0, 0])
    for turn in cp.unroll(range(rounds)):
        count = left - turn * WARP * items
        for k in cp.unroll(range(1, items)):
            if k < count:
                values[turn, k] = combine(held(values[turn, k - 1]), held(values[turn, k]))
        is_whole = count >= items
        through = _scan_lanes(combine, held, held(values[turn, items - 1]), lane, is_whole)
        if turn > 0 and is_whole:
            through = held(combine(total, through))
        earlier = cuda.shfl_up_sync(ALL_LANES, through, 1)
        before[turn] = total if lane == 0 else earlier
        total = cuda.shfl_sync(ALL_LANES, through, WARP - 1)
    return total


def _find_carries(combine: Any, initial: Any, states: Any, warp_totals: Any, busy: Any, carries: Any) -> None:
    """Run by one warp: gives each of the `busy` warps the total of all that comes before its part."""
    held = carries.dtype
    tile, lane, warps = cuda.blockIdx.x, cuda.threadIdx.x % WARP, len(carries)
    is_awaited = tile < cuda.gridDim.x - 1
    is_needed = lane < (warps if is_awaited else busy - 1)
    through = _scan_lanes(combine, held, held(warp_totals[min(lane, warps - 1)]), lane, is_needed)
    publishes = is_awaited and lane == warps - 1
    prefix = through if initial is None else held(initial)
    if tile > 0:
        if publishes:
            lookback.publish(states, tile, lookback.OWN, held, through)
        prefix = lookback.total_before(states, tile, combine, held, prefix)
    if is_needed and (tile > 0 or initial is not None):
        through = held(combine(prefix, through))
    if publishes:
        lookback.publish(states, tile, lookback.RUNNING, held, through)
    if lane < warps:
        carries[(lane + 1) % warps] = prefix if lane == warps - 1 else through


def _put_in_front(prefix: Any, combine: Any, values: Any, count: Any) -> None:
    for k in cp.unroll(range(len(values))):
        if k < count:
            values[k] = combine(values.dtype(prefix), values.dtype(values[k]))


def _shift_in(prefix: Any, combine: Any, values: Any, count: Any) -> None:
    for k in cp.unroll(range(len(values) - 1, 0, -1)):
        if k < count:
            values[k] = combine(values.dtype(prefix), values.dtype(values[k - 1]))
    values[0] = prefix
