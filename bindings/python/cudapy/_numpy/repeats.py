"""A ufunc call whose layout has been seen before costs one look-up, an allocation and a launch."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import cudapy as cp
from cudapy import _native
from cudapy._numpy.arithmetic import as_result
from cudapy._parallel import elementwise
from cudapy._parallel.kernel_cache import SHARED, Function
from cudapy._parallel.launching import unravel
from cudapy._parallel.loops import Loop, castable
from cudapy._parallel.operands import Walk, common_shape, read
from cudapy._parallel.placement import CallDevice
from cudapy.cuda_array import CudaArray

Repeat = Callable[[tuple[Any, ...], Any], Any]

_REMEMBERED_LAYOUTS = 4096
# By a function, and the `layout_key` of its operands.
known: dict[tuple[Any, ...], Repeat] = {}


@functools.cache
def _kernel_of(function: Function) -> cp.Kernel:
    def ufunc(out: Any, *operands: Any) -> None:
        position = (*unravel(cp.idy, out.shape[:-1]), cp.idx)
        out[position[: out.ndim]] = function(*[read(operand, position) for operand in operands])

    return SHARED.kernel_of(ufunc)


def _preparation(given: Any, walked: Any, dtype: Any) -> Callable[[Any], Any] | None:
    """What turns an operand like `given` into the kernel's argument."""
    if not isinstance(given, CudaArray):
        convert: Callable[[Any], Any] = dtype.type
        return convert
    shape, strides = walked.shape, walked.strides
    if (shape, strides) == (given.shape, given.strides):
        return None
    return lambda array: _native.view(array, 0, shape, strides, None)


def again(function: Function, operands: tuple[Any, ...]) -> Any:
    """Repeats a call with no `out`, or gives NotImplemented."""
    repeat = known.get((function, _native.layout_key(operands, None)))
    try:
        return NotImplemented if repeat is None else repeat(operands, None)
    except OverflowError:
        return NotImplemented


def start(key: tuple[Any, ...], loop: Loop, operands: tuple[Any, ...], out: Any) -> Any:
    """Makes the first call with this key, or gives None if it cannot be repeated."""
    device = CallDevice([*operands, out]).device
    if any(isinstance(operand, CudaArray) and operand.device != device for operand in operands):
        return None
    result = elementwise.empty_for(operands, loop.outputs[0], device) if out is None else out
    if (
        result.size == 0
        or result.shape != common_shape([*operands, out])
        or (0 in result.strides and result.ndim > 0)
    ):
        return None
    if len(known) >= _REMEMBERED_LAYOUTS:
        known.clear()
    known[key] = _plan(loop, operands, castable(result, loop.outputs[0], "same_kind"))
    return as_result(result) if out is None else out


def _plan(loop: Loop, operands: tuple[Any, ...], result: CudaArray) -> Repeat:
    """Computes `result`, which has elements, and then any call whose operands and `out` have the same layouts."""
    walk = Walk((result, *operands), result.shape)
    runs = walk.runs(walk.in_memory_order(range(result.ndim))) or [walk.single()]
    walked = walk.along(runs)
    preparations = list(map(_preparation, (result, *operands), walked, (None, *(loop.inputs or ()))))
    steps = [(at, prepare) for at, prepare in enumerate(preparations) if prepare is not None]
    shape, strides, dtype, device, size = (
        result.shape,
        result.strides,
        result.dtype,
        result.device,
        result.size,
    )
    is_in_order = result.is_c_contiguous()

    def repeat(operands: tuple[Any, ...], out: Any) -> Any:
        if out is None:
            out = _native.empty(shape if is_in_order else size, dtype, "C", device, None)
            if not shape:
                out._is_scalar = True
            elif not is_in_order:
                out = _native.view(out, 0, shape, strides, None)
        if steps:
            arguments = [out, *operands]
            for at, prepare in steps:
                arguments[at] = prepare(arguments[at])
            launch(*arguments)
        else:
            launch(out, *operands)
        return out

    first = [
        prepare(each) if prepare else each
        for prepare, each in zip(preparations, (result, *operands), strict=True)
    ]
    launch = _kernel_of(loop.function)(runs[-1].extent, math.prod(run.extent for run in runs[:-1]))
    launch(*first)
    return repeat
