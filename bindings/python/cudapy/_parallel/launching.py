"""What the library's kernels share: how they are launched, and their index arithmetic."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import cudapy as cp
from cudapy._parallel.workshop import Function, Workshop

# Annotates a kernel's parameter whose value is compiled in.
if TYPE_CHECKING:
    Fixed = int
else:
    Fixed = cp.Const[int]

_LONG_RUN = 16

WARP = 32
ALL_LANES = 0xFFFFFFFF
WARP_STEPS = (1, 2, 4, 8, 16)


@functools.cache
def _loops_over(body: Function) -> tuple[Function, Function]:
    def whole_array_step(arguments: Any) -> None:
        body(cp.idx, cp.idy, *arguments)

    def serial_whole_array_step(width: Any, height: Any, arguments: Any) -> None:
        for y in range(height):
            for x in range(width):
                body(x, y, *arguments)

    return whole_array_step, serial_whole_array_step


def for_each(body: Function, width: int, height: int, arguments: tuple[Any, ...], workshop: Workshop) -> None:
    """Runs `body(x, y, *arguments)` for each x below `width` and y below `height`, in any order."""
    parallel, serial = _loops_over(body)
    if workshop.serial:
        workshop.kernel_of(serial)[1, 1](width, height, arguments)
    else:
        workshop.kernel_of(parallel)(width, height)(arguments)


def _along_x(x: Any, _y: Any, body: Any, arguments: Any) -> None:
    body(x, *arguments)


def _along_y(_x: Any, y: Any, body: Any, arguments: Any) -> None:
    body(y, *arguments)


def for_each_run(
    body: Function, count: int, length: int, arguments: tuple[Any, ...], workshop: Workshop, device: cp.Device
) -> None:
    """Runs `body(k, *arguments)` for each k below `count`, where each call walks about `length` neighbours.

    The CPU makes vector lanes of the threads along x, which would turn long walks into gathers.
    """
    if device.is_gpu or length < _LONG_RUN:
        for_each(_along_x, count, 1, (body, arguments), workshop)
    else:
        for_each(_along_y, 1, count, (body, arguments), workshop)


def divide_up(count: Any, size: Any) -> Any:
    return (count + size - 1) // size


def unravel(number: Any, shape: Any) -> Any:
    """The position that comes `number`th in C order."""
    if len(shape) == 0:
        return ()
    position: Any = ()
    for extent in shape[:0:-1]:
        position = (number % extent, *position)
        number //= extent
    return (number, *position)
