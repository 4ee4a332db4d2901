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


def sort_in_blocks(rows, result, gives_positions):
    count, length = rows.shape
    bits = (length - 1).bit_length()
    threads = max((1 << bits) // ITEMS, LEAST_THREADS)
    sort_tile[divide_up(count << bits, threads * ITEMS), threads](rows, result, gives_positions, bits)


def places_after_merge(keys, own, places, width):
    """Of each of a thread's keys, once runs of that width have been merged in pairs."""
    found = tuple((place ^ width) & -width for place in places)

    def advanced(step):
        def passes(other, key, place):
            return (other < key) | ((other == key) & (place & width != 0))

        return tuple(
            cp.int32(at + step * passes(keys[at + step - 1], key, place))
            for at, key, place in zip(found, own, places, strict=True)
        )

    step = width >> 1
    while step > 0:
        found = advanced(step)
        step >>= 1
    return tuple(
        (place & ~width) + at - ((place ^ width) & -width)
        for place, at in zip(places, advanced(1), strict=True)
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
