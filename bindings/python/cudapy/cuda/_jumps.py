"""Seeds many xoroshiro128+ generators in parallel.

A step is a linear map of the state's 128 bits, so a jump over any number of steps is too. With the map for
2**k subsequences, the first 2**k states give the next 2**k at once. A map is kept as a table: for each of a
state's 16 bytes and each of its 256 values, the image of those bits alone.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudapy import idx
from cudapy.kernels import kernel

_LOG_SUBSEQUENCE_STEPS = 64
_BYTES = np.arange(16)

# States have two words on their last axis.
Words = NDArray[np.uint64]


def step(low: Any, high: Any) -> tuple[Any, Any]:
    mixed = low ^ high
    return (low << 55 | low >> 9) ^ mixed ^ mixed << 14, mixed << 36 | mixed >> 28


def _tabulate(images: Words) -> Words:
    """The table of the map that takes each single bit to its row of `images`."""
    table = np.zeros((16, 1, 2), np.uint64)
    for bit in range(8):
        table = np.concatenate([table, table ^ images[bit::8, None]], axis=1)
    return table


def _apply(table: Words, states: Words) -> Words:
    images: Words = np.bitwise_xor.reduce(table[_BYTES, states.view(np.uint8)], axis=1)
    return images


@functools.cache
def _bit_images(log_steps: int) -> Words:
    """Where 2**log_steps steps take each of the states that have a single bit set."""
    if log_steps == 0:
        bits = np.packbits(np.eye(128, dtype=bool), axis=1, bitorder="little").view(np.uint64)
        return np.stack(step(bits[:, 0], bits[:, 1]), axis=1)
    half = _bit_images(log_steps - 1)
    return _apply(_tabulate(half), half)


def _jump_table(log_subsequences: int) -> Words:
    return _tabulate(_bit_images(_LOG_SUBSEQUENCE_STEPS + log_subsequences))


def skip(state: tuple[int, int], subsequences: int) -> Words:
    words = np.array([state], np.uint64)
    for bit in range(subsequences.bit_length()):
        if subsequences >> bit & 1:
            words = _apply(_jump_table(bit), words)
    return words


@kernel
def _start(states: Any, words: Any) -> None:
    states[0]["s0"] = words[0, 0]
    states[0]["s1"] = words[0, 1]


@kernel
def _extend(states: Any, seeded: Any, table: Any) -> None:
    source = (states[idx]["s0"], states[idx]["s1"])
    low = high = np.uint64(0)
    for byte in range(16):
        value = (source[0] if byte < 8 else source[1]) >> byte % 8 * 8 & 255
        low ^= table[byte, value, 0]
        high ^= table[byte, value, 1]
    states[seeded + idx]["s0"] = low
    states[seeded + idx]["s1"] = high


def spread(states: Any, first: Words, stream: Any) -> None:
    """Fills `states` with generators one subsequence apart."""
    count = len(states)
    _start(min(count, 1), stream=stream)(states, first)
    for level in range(max(count - 1, 0).bit_length()):
        seeded = 1 << level
        _extend(min(seeded, count - seeded), stream=stream)(states, seeded, _jump_table(level))
