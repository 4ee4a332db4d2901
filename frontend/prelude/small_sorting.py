"""Sorting and searching in one thread. A nan comes last, as in NumPy."""

import numpy as np

import cudapy as cp
from cudapy import _small as small

LARGEST_NETWORK = 32


def precedes(x, y):
    return (x < y) | ((y != y) & (x == x))


def sort_by_network(a):
    """Batcher's odd-even merges, whose indices are all constants."""
    for level in cp.unroll(range(5)):
        run = 1 << level
        for step in cp.unroll(range(level, -1, -1) if run < len(a) else range(0)):
            gap = 1 << step
            for i in cp.unroll(range(gap % run, len(a) - gap)):
                if (i - gap % run) % (2 * gap) < gap and i // (2 * run) == (i + gap) // (2 * run):
                    x, y = a[i], a[i + gap]
                    turns = precedes(y, x)
                    a[i], a[i + gap] = np.where(turns, y, x), np.where(turns, x, y)


def sift(a, root, end):
    value = a[root]
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and precedes(a[child], a[child + 1]):
            child += 1
        if not precedes(value, a[child]):
            break
        a[root] = a[child]
        root = child
    a[root] = value


def sort_by_heap(a):
    for root in range(len(a) // 2 - 1, -1, -1):
        sift(a, root, len(a))
    for end in range(len(a) - 1, 0, -1):
        a[0], a[end] = a[end], a[0]
        sift(a, 0, end)


def fits_network(length):
    return small.is_constant(length) and length <= LARGEST_NETWORK


def axis_last(a, axis):
    last = small.axis(axis, a.ndim)
    return a.transpose((*(k for k in range(a.ndim) if k != last), last))


@small.offers("_array.sort")
def sort_in_place(a, axis=-1, kind=None):
    moved = axis_last(a, axis)
    sort_row = sort_by_network if fits_network(moved.shape[-1]) else sort_by_heap
    small.fold(moved.shape[:-1], lambda _, at: sort_row(small.at(moved, at)), None)


def ranked(a, rank):
    """The element at that place in sorted order, with no memory: a quickselect that counts, and moves nothing."""
    low = high = pivot = small.at(a, (0,) * a.ndim)
    has_low = has_high = False

    def draw(candidate, x, ticket, is_inside):
        wins = is_inside & (ticket > candidate[1])
        return np.where(wins, x, candidate[0]), np.where(wins, ticket, candidate[1])

    def step(state, at):
        below, above, lower, higher, count = state
        x = small.at(a, at)
        ticket = (count * 0x9E3779B1) & 0xFFFFFFFF
        is_below, is_above = precedes(x, pivot), precedes(pivot, x)
        lower = draw(lower, x, ticket, is_below & (precedes(low, x) | (not has_low)))
        higher = draw(higher, x, ticket, is_above & (precedes(x, high) | (not has_high)))
        return below + is_below, above + is_above, lower, higher, count + 1

    for _ in range(a.size):
        below, above, lower, higher, _ = small.fold(a.shape, step, (0, 0, (pivot, -1), (pivot, -1), 0))
        if rank < below:
            high, has_high, pivot = pivot, True, lower[0]
        elif rank >= a.size - above:
            low, has_low, pivot = pivot, True, higher[0]
        else:
            break
    return pivot


@small.offers("numpy.sort")
def sort(a, axis=-1, kind=None):
    source = np.asarray(a).flatten() if axis is None else np.asarray(a)
    last = small.axis(-1 if axis is None else axis, source.ndim)
    if small.seek_constants(source.shape):
        result = source.copy()
        sort_in_place(result, last)
        return result

    def element(at, x):
        return ranked(small.at(x, at[:last] + at[last + 1 :]), at[last])

    return small.tabulate(source.shape, element, axis_last(source, last))


@small.offers("numpy.argsort _array.argsort")
def argsort(a, axis=-1, kind=None):
    """It is stable."""
    source = np.asarray(a)
    result = np.zeros(source.shape, cp.int64)
    keys, places = axis_last(source, axis), axis_last(result, axis)

    def place(_, at):
        row, x = small.at(keys, at[:-1]), small.at(keys, at)

        def count(rank, k):
            y = small.at(row, k)
            return rank + np.where(k[0] < at[-1], not precedes(x, y), precedes(y, x))

        places[(*at[:-1], small.fold(row.shape, count, 0))] = at[-1]

    small.fold(keys.shape, place, None)
    return result


@small.offers("numpy.argpartition _array.argpartition")
def argpartition(a, kth, axis=-1):
    np.partition(a, kth, axis)
    return argsort(a, axis)


def median_of(a):
    dtype = small.inexact_type(a.dtype)
    work = small.working_type(dtype)
    small.prefer_constants(a.shape)
    if a.size == 0:
        return dtype(np.nan)
    if fits_network(a.size):
        row = a.flatten()
        sort_by_network(row)
        low, high, top = row[(a.size - 1) // 2], row[a.size // 2], row[-1]
    else:
        high, top = ranked(a, a.size // 2), a.max()
        low = high if a.size % 2 == 1 else ranked(a, a.size // 2 - 1)
    middle = dtype(high) if a.size % 2 == 1 else dtype((work(low) + work(high)) / 2)
    return np.where(top != top, dtype(top), middle)


@small.offers("numpy.median")
def median(a, axis=None, *, keepdims=False):
    return small.along(a, axis, keepdims, median_of)


def insertion_point(a, value, side):
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        x = small.at(a, middle)
        if precedes(x, value) if side == "left" else not precedes(value, x):
            low = middle + 1
        else:
            high = middle
    return cp.int64(low)


@small.offers("numpy.searchsorted _array.searchsorted")
def searchsorted(a, v, side="left"):
    if side not in ("left", "right") or np.ndim(a) != 1:
        cp._refuse("searchsorted() takes a vector, and the side 'left' or 'right'")
    if np.ndim(v) == 0:
        return insertion_point(np.asarray(a), v, side)
    values = np.asarray(v)
    return small.tabulate(
        values.shape, lambda at, x, y: insertion_point(x, small.at(y, at), side), np.asarray(a), values
    )
