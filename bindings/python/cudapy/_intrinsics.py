"""Stand-ins for the names that only the compiler gives a meaning: `cp.idx`, `cuda.shared.array`."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

from cudapy import _native


class Intrinsic:
    """Lets Python import the name and pass it around. Using it outside a kernel is an error."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"<{self.path}, for use in kernels>"

    def __getattr__(self, name: str) -> Any:
        found = None if name.startswith("__") else intrinsic(f"{self.path}.{name}")
        if found is None:
            raise AttributeError(f"{self.path} has no attribute '{name}'")
        return found

    def __dir__(self) -> tuple[str, ...]:
        return members(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return intrinsic, (self.path,)

    def _refuse(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError(
            f"{self.path} has a value only inside a kernel; launch the function, as in k(n)(args)"
        )

    __call__ = __array__ = __index__ = __add__ = __radd__ = __mul__ = __rmul__ = __lt__ = __ge__ = _refuse


@functools.cache
def intrinsic(path: str) -> Intrinsic | None:
    """None unless the compiler knows the dotted name."""
    return Intrinsic(path) if _native.is_builtin(path) else None


def members(path: str) -> tuple[str, ...]:
    """The names that the compiler knows inside a namespace."""
    return _native.builtin_members(path)
