"""Stands in for `numba.cuda.libdevice`: CUDA's library names are those of `math` in a kernel."""

from typing import Any

from cudapy._intrinsics import intrinsic


def __getattr__(name: str) -> Any:
    found = intrinsic(f"math.{name.removeprefix('fast_')}") or intrinsic(f"cudapy.cuda.{name}")
    if found is None:
        raise AttributeError(f"cudapy has no library function '{name}'; look for its like in math or NumPy")
    globals()[name] = found
    return found
