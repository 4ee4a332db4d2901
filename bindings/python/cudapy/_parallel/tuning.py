"""The sizes of the GPU kernels' tiles. `python -m bench tiles` times the alternatives."""

from __future__ import annotations

import dataclasses

from cudapy._native import Device
from cudapy._parallel.launching import WARP

_VECTOR_BYTES = 16
_MOST_ITEMS = 16
# Fewer warps than this would not hide the latency of memory on a large GPU.
_WARPS_TO_FILL = 4096


@dataclasses.dataclass
class Settings:
    # The CPU can run the GPU's algorithms, slowly, which is how they are tested without a GPU.
    warps_on_cpu: bool = False
    fold_lane_bytes: int = 32
    fold_rounds: int = 16
    scan_warps: int = 4
    scan_lane_bytes: int = 128
    sort_lane_bytes: int = 96
    sort_window: int = 4


settings = Settings()


def uses_warps(device: Device) -> bool:
    return device.is_gpu or settings.warps_on_cpu


def _items_in(budget: int, itemsize: int) -> int:
    """The greatest power of two that fits, and at least one."""
    return 1 << (max(1, min(budget // itemsize, _MOST_ITEMS)).bit_length() - 1)


def fold_tile(itemsize: int, length: int, rows: int) -> tuple[int, int]:
    """The elements that a lane reads in a round, and the rounds."""
    is_long = length * itemsize >= WARP * settings.fold_lane_bytes
    items = _items_in(settings.fold_lane_bytes if is_long else _VECTOR_BYTES, itemsize)
    needed = -(-length // (WARP * items))
    ends_here = needed <= settings.fold_rounds
    fills_device = rows * needed >= _WARPS_TO_FILL * settings.fold_rounds
    return items, settings.fold_rounds if ends_here or fills_device else 2


def scan_tile(itemsize: int, rows: int, length: int) -> tuple[int, int, int]:
    """The warps of a block, the rounds, and the elements that a lane takes in a round."""
    items = min(_items_in(_VECTOR_BYTES, itemsize), 8)
    rounds = _items_in(settings.scan_lane_bytes, max(items * itemsize, 4 * items))
    if rows > 1 and 2 * length <= settings.scan_warps * rounds * WARP * items:
        return 1, min(rounds, _items_in(length, WARP * items)), items
    return settings.scan_warps, rounds, items


def sort_items(key_bytes: int, payload_bytes: int) -> int:
    """The keys that a thread ranks. They pass through shared memory with their payloads."""
    return max(
        1, settings.sort_lane_bytes * (3 if payload_bytes else 2) // 2 // (max(key_bytes, 4) + payload_bytes)
    )
