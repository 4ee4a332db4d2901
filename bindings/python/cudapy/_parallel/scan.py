"""Running totals. Where a GPU's single pass does not apply, segments are totalled first and then scanned."""

from __future__ import annotations

from typing import Any

from cudapy import _native
from cudapy._parallel import tiled_scan, tuning
from cudapy._parallel.launching import divide_up, for_each, for_each_run, unravel
from cudapy._parallel.operands import identity
from cudapy._parallel.reduction import (
    COLUMN_SPAN,
    LEAST_FOR_A_WARP,
    ROW_SPAN,
    Folding,
    fold_columns,
    fold_rows,
)
from cudapy.cuda_array import CudaArray


def scan(folding: Folding, array: CudaArray, initial: object = None) -> CudaArray:
    """Along the last axis. With `initial` it is exclusive, and starts from that."""
    totals = _native.empty(array.shape, folding.dtype, "C", array.device, None)
    if array.size == 0:
        return totals
    length = array.shape[-1]
    if length >= LEAST_FOR_A_WARP and tuning.uses_warps(array.device):
        tiled_scan.scan_rows(folding, array.reshape(-1, length), initial, totals.reshape(-1, length))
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
    for_each(_scan_column, width, outer * segments[1], arguments, folding.workshop)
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
    for_each_run(_scan_segment, count, length, arguments, folding.workshop, array.device)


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
