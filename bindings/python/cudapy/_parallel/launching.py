"""What the library's kernels share: how they are launched, and their index arithmetic."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import cudapy as cp
from cudapy.options import Options, make_options

Function = Callable[..., Any]

# Annotates a kernel's parameter whose value is compiled in.
if TYPE_CHECKING:
    Fixed = int
else:
    Fixed = cp.Const[int]

_LONG_RUN = 16

WARP = 32
ALL_LANES = 0xFFFFFFFF
WARP_STEPS = (1, 2, 4, 8, 16)


class Style(NamedTuple):
    """How a user's function is compiled and run. `serial` keeps it to one thread."""

    options: Options = make_options()
    serial: bool = False


PLAIN = Style()
# For kernels that call no function of the user's.
UNCHECKED = Style(make_options(checks=False))


@functools.cache
def kernel_of(function: Function, options: Options) -> cp.Kernel:
    return cp.compile(function, **options._asdict())


@functools.cache
def _loop_kernel(body: Function, style: Style) -> cp.Kernel:
    def whole_array_step(arguments: Any) -> None:
        body(cp.idx, cp.idy, *arguments)

    def serial_whole_array_step(width: Any, height: Any, arguments: Any) -> None:
        for y in range(height):
            for x in range(width):
                body(x, y, *arguments)

    return kernel_of(serial_whole_array_step if style.serial else whole_array_step, style.options)


def for_each(body: Function, width: int, height: int, arguments: tuple[Any, ...], style: Style) -> None:
    """Runs `body(x, y, *arguments)` for each x below `width` and y below `height`, in any order."""
    kernel = _loop_kernel(body, style)
    if style.serial:
        kernel[1, 1](width, height, arguments)
    else:
        kernel(width, height)(arguments)


def _along_x(x: Any, _y: Any, body: Any, arguments: Any) -> None:
    body(x, *arguments)


def _along_y(_x: Any, y: Any, body: Any, arguments: Any) -> None:
    body(y, *arguments)


def for_each_run(
    body: Function, count: int, length: int, arguments: tuple[Any, ...], style: Style, device: cp.Device
) -> None:
    """Runs `body(k, *arguments)` for each k below `count`, where each call walks about `length` neighbours.

    The CPU makes vector lanes of the threads along x, which would turn long walks into gathers.
    """
    if device.is_gpu or length < _LONG_RUN:
        for_each(_along_x, count, 1, (body, arguments), style)
    else:
        for_each(_along_y, 1, count, (body, arguments), style)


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
