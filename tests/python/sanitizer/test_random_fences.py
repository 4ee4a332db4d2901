"""A write is handed to another block through random fences and barriers, and then a flag."""

import collections

import numpy as np
import pytest
from support.sanitizer import race_found

import cudapy as cp
from cudapy import cuda

pytestmark = pytest.mark.once

BLOCK, STEPS = 64, 4
NOTHING, FENCE, BLOCK_FENCE, ODD_FENCE, BARRIER, SYNCWARP, HALF_SYNCWARP = range(7)


def synchronise(action, halves, t):
    if action == FENCE or (action == ODD_FENCE and t % 2 == 1):
        cuda.threadfence()
    elif action == BLOCK_FENCE:
        cuda.threadfence_block()
    elif action == BARRIER:
        cuda.syncthreads()
    elif action == SYNCWARP:
        cuda.syncwarp()
    elif halves is not None and action == HALF_SYNCWARP and t % 32 < 16:
        cuda.syncwarp(0xFFFF)


def hand_over(actions, halves, writer, signaller, data, flag):
    """The first block writes, synchronises and signals. The second, which runs after it, reads."""
    t = cuda.threadIdx.x
    if cuda.blockIdx.x == 0:
        if t == writer:
            data[0] = 1
        for action in actions:
            synchronise(action, halves, t)
        if t == signaller:
            cuda.atomic.add(flag, 0, 1)
    elif t == 0 and cuda.atomic.add(flag, 0, 0) == 1:
        data[1] = data[0]


def is_published(actions, writer, signaller):
    t = np.arange(BLOCK)
    knows, fenced = t == writer, np.zeros(BLOCK, bool)
    groups = {BARRIER: [t >= 0], SYNCWARP: [t < 32, t >= 32], HALF_SYNCWARP: [t // 16 == 0, t // 16 == 2]}
    for action in actions:
        fenced |= knows & ((action == FENCE) | ((action == ODD_FENCE) & (t % 2 == 1)))
        for group in groups.get(action, []):
            knows[group], fenced[group] = knows[group].any(), fenced[group].any()
    return fenced[signaller]


@pytest.mark.parametrize("tuning", ["never", "always"])
@pytest.mark.parametrize("halves", [False, True], ids=["whole warps", "half warps too"])
def test_a_write_is_published_exactly_when_a_fence_covers_it(halves, tuning):
    launch = cp.kernel(hand_over, tuning=tuning)[2, BLOCK]
    rng, verdicts = np.random.default_rng(8), collections.Counter()
    for _ in range(300):
        actions = rng.integers(HALF_SYNCWARP + halves, size=STEPS)
        writer, signaller = rng.choice([2, 3, 20, 35], 2).tolist()
        arrays = np.zeros((2, 2), np.int32)
        found = race_found(launch, actions, True if halves else None, writer, signaller, *arrays)
        assert found == (None if is_published(actions, writer, signaller) else (writer, BLOCK)), actions
        verdicts[bool(found)] += 1
    assert min(verdicts[False], verdicts[True]) > 50
