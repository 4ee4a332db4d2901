"""The exceptions and the warning that cudapy adds to Python's own."""

from __future__ import annotations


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
