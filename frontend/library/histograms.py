"""Counts of values in bins."""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy import cuda
from cudapy._library.axes import as_tuple, divide_up
from cudapy._library.reductions import bounds_of, pair
from cudapy._library.searching import bisect
from cudapy._library.statistics import inexact_dtype

MOST_GPU_COPIES = 256
# A copy of the bins is worth clearing and summing if it gets this many values for each bin.
VALUES_FOR_A_BIN = 16
LEAST_CPU_SPAN = 16384
NEIGHBOURS = 256
MOST_SHARED_BINS = 4096
BLOCK = 512
BLOCKS_PER_PROCESSOR = 4
ITEMS = 4


def count_in_blocks(place_at, length, totals):
    counts = cuda.shared.array(MOST_SHARED_BINS, cp.uint32)
    own_bins = range(cuda.threadIdx.x, len(totals), BLOCK)
    for place in own_bins:
        counts[place] = 0
    cuda.syncthreads()
    for first in range(cuda.blockIdx.x * BLOCK * ITEMS + cuda.threadIdx.x, length, cuda.gridsize(1) * ITEMS):
        indices = tuple(first + k * BLOCK for k in range(ITEMS))
        for place in tuple(place_at(i) if i < length else -1 for i in indices):
            if place >= 0:
                cuda.atomic.add(counts, place, 1)
    cuda.syncthreads()
    for place in own_bins:
        cuda.atomic.add(totals, place, counts[place])


def tally(bins, weights, count):
    """The total weight of each of `count` bins. A negative bin is left out. Copies spare threads from contending."""
    length = len(bins)
    dtype = np.result_type(weights.dtype, cp.float64) if isinstance(weights, np.ndarray) else cp.int64
    if np.ndim(weights) > 0 and weights.shape != bins.shape:
        raise ValueError("the weights do not have the shape of the values")
    compute, operands = jit.fuse(jit.elementwise(pair, bins, weights), (length,))

    def add_span(totals, start, stop):
        for i in range(start, stop):
            place, weight = compute((i,), operands)
            if place >= 0:
                totals[place] += weight

    if jit.stays_here(length, operands):
        result = np.zeros(count, dtype)
        add_span(result, 0, length)
        return result
    if np.ndim(weights) == 0 and not jit.is_traced() and jit.like_gpu() and count <= MOST_SHARED_BINS:
        result = np.zeros(count, dtype)
        blocks = min(
            divide_up(length, BLOCK * ITEMS), max(jit.processors() * BLOCKS_PER_PROCESSOR, length >> 31)
        )
        jit.unchecked(
            lambda: count_in_blocks[blocks, BLOCK](lambda i: compute((i,), operands)[0], length, result)
        )
        return result
    most = MOST_GPU_COPIES if jit.like_gpu() else min(jit.processors(), length // LEAST_CPU_SPAN)
    copies = np.zeros((max(min(most, length // (VALUES_FOR_A_BIN * max(count, 1))), 1), count), dtype)

    def add_own():
        place, weight = compute((cp.idx,), operands)
        if place >= 0:
            cuda.atomic.add(copies, (cp.idx // NEIGHBOURS % len(copies), place), weight)

    if jit.like_gpu():
        jit.launch((length,), add_own)
    else:
        span = divide_up(length, len(copies))
        jit.launch(
            (1, len(copies)),
            lambda: add_span(copies[cp.idy], cp.idy * span, min((cp.idy + 1) * span, length)),
        )
    return copies[0] if len(copies) == 1 else np.sum(copies, 0)


@jit.offers("numpy.bincount")
def bincount(x, weights=None, minlength=0):
    values = np.asarray(x)
    if values.dtype.kind not in "biu":
        cp._refuse("np.bincount() counts integers; convert the values with astype(), or use np.histogram()")
    if values.ndim != 1:
        raise ValueError("np.bincount() takes an array of one axis")
    bins = np.asarray(values, cp.int64)
    low, high = bounds_of(bins) if len(bins) > 0 else (cp.int64(0), cp.int64(-1))
    if low < 0 or minlength < 0:
        raise ValueError("np.bincount() takes no negative elements, and no negative minlength")
    return tally(bins, 1 if weights is None else np.asarray(weights), max(high + 1, minlength))


def outer_edges(values, given, dtype):
    if given is not None:
        low, high = (np.result_type(each, dtype, cp.float64)(each) for each in as_tuple(given))
    elif values.size == 0:
        low, high = dtype(0), dtype(1)
    else:
        low, high = (dtype(each) for each in bounds_of(values))
    if not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError(f"the range of [{low}, {high}] is not finite, or does not rise")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def edges_for(values, bins, given, dtype):
    if isinstance(bins, str):
        cp._refuse("the bins of a histogram are a count or their edges; choose the count yourself")
    if isinstance(bins, int):
        if bins < 1:
            raise ValueError("`bins` must be positive, when an integer")
        return jit.stored(np.linspace(*outer_edges(values, given, dtype), bins + 1, dtype=dtype))
    edges = jit.require_stored(np.asarray(bins))
    if np.any(edges[1:] < edges[:-1]):
        raise ValueError("`bins` must increase monotonically, when an array")
    return edges


@jit.offers("numpy.histogram_bin_edges")
def histogram_bin_edges(a, bins=10, range=None, weights=None):
    values = np.asarray(a)
    return edges_for(values, bins, range, inexact_dtype(values, None))


def bin_among(value, whole):
    """The last bin holds its upper edge."""
    (edges,) = whole
    return bisect(edges[:-1], value, True) - 1 if value <= edges[-1] else -1


def bin_among_even(value, whole):
    """The same for edges that are evenly spaced but for their rounding, from a guess."""
    (edges,) = whole
    last = len(edges) - 2
    if not edges[0] <= value <= edges[-1]:
        return -1
    share = np.divide(cp.float32(value - edges[0]), cp.float32(edges[-1] - edges[0]))
    place = min(max(cp.int64(share * cp.float32(last + 1)), 0), last)
    while place > 0 and value < jit.item(edges, place):
        place -= 1
    while place < last and value >= jit.item(edges, place + 1):
        place += 1
    return place


def bin_finder(bins):
    return bin_among_even if isinstance(bins, int) and not jit.is_traced() else bin_among


def flat_weights(weights):
    return 1 if weights is None else np.reshape(np.asarray(weights), -1)


@jit.offers("numpy.histogram")
def histogram(a, bins=10, range=None, density=None, weights=None):
    values = np.reshape(np.asarray(a), -1)
    edges = histogram_bin_edges(values, bins, range)
    each = flat_weights(weights)
    totals = tally(jit.elementwise(bin_finder(bins), values, (edges,)), each, len(edges) - 1)
    counts = np.asarray(totals, each.dtype)
    if density:
        return counts / np.diff(edges).astype(float) / np.sum(counts, keepdims=True), edges
    return counts, edges


def cell_among(x, y, xedges, yedges, find):
    row, column = find(x, xedges), find(y, yedges)
    return row * (len(yedges[0]) - 1) + column if min(row, column) >= 0 else -1


@jit.offers("numpy.histogram2d")
def histogram2d(x, y, bins=10, range=None, density=None, weights=None):
    """`bins` is a count, or a pair of counts or of edges."""
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    dtype = (
        np.result_type(inexact_dtype(x, None), inexact_dtype(y, None)) if range is None else np.dtype(float)
    )
    xedges, yedges = (
        edges_for(
            values, bins if isinstance(bins, int) else bins[k], None if range is None else range[k], dtype
        )
        for k, values in enumerate((x, y))
    )
    shape = len(xedges) - 1, len(yedges) - 1
    cells = jit.elementwise(cell_among, x, y, (xedges,), (yedges,), bin_finder(bins))
    counts = np.reshape(tally(cells, flat_weights(weights), jit.size_of(shape)), shape).astype(float)
    if density:
        return (
            counts / np.diff(xedges)[:, None] / np.diff(yedges) / np.sum(counts, keepdims=True),
            xedges,
            yedges,
        )
    return counts, xedges, yedges
