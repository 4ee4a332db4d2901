"""Stands in for `numba.cuda.libdevice`: the names of CUDA's maths library, for use in kernels."""

from typing import Any

from cudapy import _intrinsics

__all__ = list(_intrinsics.members(__name__))


def __getattr__(name: str) -> Any:
    found = _intrinsics.intrinsic(f"{__name__}.{name}")
    if found is None:
        raise AttributeError(f"cudapy has no library function '{name}'; look for its like in math or NumPy")
    return found
