"""Decoupled look-back: how a tile of a single-pass scan learns the total of all the tiles before it.

Each tile first publishes its own total, and later the total up to and including itself. A value of any type
travels in 32-bit words, each of which shares a 64-bit cell with the status. A reader that finds one status in
all the cells therefore has a whole value, with no fence. Blocks take their tiles from a counter, so a
tile waits only for tiles that are running.
"""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy import cuda
from cudapy._library.axes import divide_up
from cudapy._library.reducing import ALL_LANES, WARP

OWN = 1
RUNNING = 2
WORD_BYTES = 4
WORD_BITS = 32


def word_count(dtype):
    return divide_up(dtype.itemsize, WORD_BYTES)


def new_states(rows, tiles, dtype):
    """The states, of which the other functions take one row, and the counter of tiles."""
    size = rows * word_count(dtype) * tiles + 1
    # A row's only tile has no need of them.
    cells = jit.allocate(size, np.uint64, True) if tiles > 1 else jit.allocate(size, np.uint64, False)
    return jit.reshaped(cells[:-1], (rows, word_count(dtype), tiles)), cells[-1:]


def take_tile(counter):
    """The whole block calls this. Blocks may start in any order."""
    taken = cuda.shared.array(1, np.uint32)
    if cuda.threadIdx.x == 0:
        taken[0] = cuda.atomic.add(counter, 0, 1)
    cuda.syncthreads()
    return int(taken[0])


def new_scratch(dtype):
    """Room for one value that is also a whole number of words."""
    return cuda.local.array(1 if dtype.itemsize % WORD_BYTES == 0 else WORD_BYTES, dtype)


def publish(states, tile, status, dtype, value):
    scratch = new_scratch(dtype)
    words = scratch.view(cp.uint32)
    for k in cp.unroll(range(word_count(dtype))):
        words[k] = 0
    scratch[0] = value
    for k in cp.unroll(range(word_count(dtype))):
        cuda.atomic.exch(states, (k, tile), (status << WORD_BITS) + words[k])


def peek(states, position):
    """A load that sees other blocks' stores."""
    return cuda.atomic.or_(states, position, 0)


def wait_for(states, tile, dtype):
    scratch = new_scratch(dtype)
    words = scratch.view(cp.uint32)
    while True:
        cells = tuple(peek(states, (k, tile)) for k in range(word_count(dtype)))
        status = cells[0] >> WORD_BITS
        if status != 0 and all(cell >> WORD_BITS == status for cell in cells):
            for k, cell in enumerate(cells):
                words[k] = cell
            return status, dtype(scratch[0])


def fold_lanes(combine, held, value, lane, first, stop):
    """Lane `first` gets the combination of the values of the lanes from there up to `stop`."""
    for step in (1, 2, 4, 8, 16):
        later = cuda.shfl_down_sync(ALL_LANES, value, step)
        if first <= lane < stop - step:
            value = held(combine(value, later))
    return value


def total_before(states, tile, combine, dtype, total):
    """A whole warp calls this for a tile after the first, and gets the result. `total` is any value."""
    lane = cuda.laneid
    stop = tile
    while True:
        status, value = wait_for(states, max(stop - WARP + lane, 0), dtype)
        running = cuda.ballot_sync(ALL_LANES, status == RUNNING)
        nearest = max(WARP - 1 - cuda.clz(running), 0)
        window = cuda.shfl_sync(ALL_LANES, fold_lanes(combine, dtype, value, lane, nearest, WARP), nearest)
        total = window if stop == tile else dtype(combine(window, total))
        if running != 0:
            return total
        stop -= WARP
