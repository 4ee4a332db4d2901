"""Numba's options for a kernel, as cudapy's."""

from __future__ import annotations

import operator
from typing import Any

from cudapy.options import Options, make_options

# They change no result, and cudapy has no use for them.
_IGNORED = "abi cache forceinline inline link lto nopython opt target".split()
_CARVEOUTS = ("default", "maxl1", "maxshared")
_REGISTERS_OF_A_MULTIPROCESSOR = 65536


def from_numbas(options: dict[str, Any]) -> Options:
    own = {"rules": "numba"} | {name: value for name, value in options.items() if name not in _IGNORED}
    if own.pop("extensions", None):
        raise TypeError(
            "cudapy has no hooks for arguments; pass a dataclass or a plain object, or its arrays"
        )
    if own.pop("debug", None):
        own["lineinfo"] = True
    _check_carveout(own.pop("shared_memory_carveout", None))
    registers = _registers_within(own.pop("launch_bounds", None))
    own["max_registers"] = own.get("max_registers") or registers
    return make_options(**own)


def _registers_within(bounds: Any) -> int | None:
    """The cap that lets the least number of blocks share a multiprocessor. The bound on threads alone asks for
    nothing, since each launch's code is made for its own blocks."""
    given = () if bounds is None else bounds if isinstance(bounds, (tuple, list)) else (bounds,)
    if len(given) > 3:
        raise ValueError(
            f"Got {len(given)} launch bounds: the three are a block's threads, a multiprocessor's blocks and a cluster's"
        )
    if not all(hasattr(bound, "__index__") and bound > 0 for bound in given):
        raise ValueError(f"launch bounds are positive integers, not {bounds!r}")
    if len(given) < 2:
        return None
    # Registers are given in eights, and to whole warps.
    threads = -(-operator.index(given[0]) // 32) * 32 * operator.index(given[1])
    registers = _REGISTERS_OF_A_MULTIPROCESSOR // threads // 8 * 8
    # No multiprocessor holds the threads that fewer than 32 would stand for.
    return registers if 32 <= registers <= 255 else None


def _check_carveout(carveout: Any) -> None:
    """It is a hint, and the driver's own choice stands."""
    if isinstance(carveout, str):
        if carveout.lower() not in _CARVEOUTS:
            raise ValueError(
                f"Invalid carveout value {carveout!r}; its names are default, MaxL1 and MaxShared"
            )
    elif carveout is not None and not -1 <= operator.index(carveout) <= 100:
        raise ValueError(f"a carveout is a percentage that must be between -1 and 100, not {carveout}")
