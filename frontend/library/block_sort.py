"""Sorts rows of real numbers on a GPU, in shared memory. A block takes as many whole rows as fit.

It is a merge sort in which each key finds its place by a search in the neighbouring run. Rows are padded to a power
of two with the greatest key, which stays behind the real ones because the sort is stable.
"""

import cudapy as cp
from cudapy import cuda
from cudapy._library.axes import divide_up
from cudapy._library.radix import bits_dtype, rank_of

ITEMS = 4
LEAST_THREADS = 256
MOST_THREADS = 1024
LONGEST_ROW = ITEMS * MOST_THREADS
STEPS = (1024, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1)


def sort_in_blocks(rows, result, gives_positions):
    count, length = rows.shape
    bits = (length - 1).bit_length()
    threads = max((1 << bits) // ITEMS, LEAST_THREADS)
    sort_tile[divide_up(count << bits, threads * ITEMS), threads](rows, result, gives_positions, bits)


def places_after_merge(keys, own, places, width):
    """Of each of a thread's keys, once runs of that width have been merged in pairs."""
    firsts = tuple((place ^ width) & -width for place in places)
    # An equal key of the earlier run goes first. Past the greatest key, the bound wraps to zero.
    bounds = tuple(key.dtype(key + (place & width != 0)) for key, place in zip(own, places, strict=True))

    def advanced(found, step):
        pairs = zip(found, bounds, strict=True)
        return tuple(at + step if keys[at + step - 1] < bound else at for at, bound in pairs)

    found = firsts
    for step in STEPS:
        if step < width:
            found = advanced(found, step)
    found = advanced(found, 1)
    return tuple(
        place if place & width != 0 and bound == 0 else (place & ~width) + at - first
        for place, bound, at, first in zip(places, bounds, found, firsts, strict=True)
    )


def sort_tile(rows, result, gives_positions, bits):
    unsigned = bits_dtype(rows.dtype)
    keys, sources = cuda.shared.array(LONGEST_ROW, unsigned), cuda.shared.array(LONGEST_ROW, cp.uint16)
    places = tuple(k * cuda.blockDim.x + cuda.threadIdx.x for k in range(ITEMS))

    def position_of(place):
        """And whether it is a real element's."""
        row = (cuda.blockIdx.x * ITEMS * cuda.blockDim.x + place) >> bits
        column = place & ((1 << bits) - 1)
        return (row, column), (row < len(rows)) & (column < rows.shape[1])

    for place in places:
        position, is_real = position_of(place)
        keys[place] = rank_of(rows[position]) if is_real else ~unsigned(0)
        sources[place] = position[1]
    for level in range(bits):
        cuda.syncthreads()
        own, origins = tuple(keys[place] for place in places), tuple(sources[place] for place in places)
        targets = places_after_merge(keys, own, places, 1 << level)
        cuda.syncthreads()
        for target, key, origin in zip(targets, own, origins, strict=True):
            keys[target], sources[target] = key, origin
    cuda.syncthreads()
    for place in places:
        position, is_real = position_of(place)
        if is_real:
            result[position] = sources[place] if gives_positions else rows[position[0], sources[place]]
