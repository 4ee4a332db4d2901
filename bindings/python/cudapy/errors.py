"""The exceptions and the warning that cudapy adds to Python's own."""

from __future__ import annotations

import builtins
import sys
import warnings
from types import FrameType

__all__ = ["CompileError", "CudaPyWarning", "DeviceError", "SanitizerError"]


class CompileError(Exception):
    """A function is not valid in the kernel language. The message shows the place and the cause."""

    def __init__(self, message: str, filename: str | None = None, lineno: int | None = None) -> None:
        super().__init__(message)
        self.filename = filename
        self.lineno = lineno


class DeviceError(RuntimeError):
    """A device is missing, or its driver has failed."""


class SanitizerError(RuntimeError):
    """The race checker found a fault. `lines` and `threads` give each party to it."""

    def __init__(
        self,
        message: str,
        kind: str = "",
        lines: tuple[int, ...] = (),
        threads: tuple[tuple[int, ...], ...] = (),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.lines = lines
        self.threads = threads


class CudaPyWarning(UserWarning):
    """Something works, but perhaps not as was meant."""


def warn(message: str) -> None:
    """Gives a `CudaPyWarning` that points at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "cudapy":
        frame = frame.f_back
        level += 1
    warnings.warn(message, CudaPyWarning, stacklevel=level)


def raised_by_kernel(raised: type[BaseException] | str, message: str) -> BaseException:
    """The exception for a kernel's `raise` statement. Python's own classes are given by name."""
    exception_class: type[BaseException] = (
        getattr(builtins, raised, RuntimeError) if isinstance(raised, str) else raised
    )
    try:
        return exception_class(message)
    except TypeError:
        # Its constructor wants other arguments, which the kernel does not keep.
        return exception_class.__new__(exception_class, message)
