"""Stable sorting in NumPy's order, for any element type.

An element is a tuple of unsigned keys. Long rows are sorted by each key from the last to the first, and then by the
number of their row. In a short row, each element counts those that precede it. A GPU sorts rows of numbers
that are between the two in shared memory.
"""

import numpy as np

import cudapy as cp
from cudapy import _jit as jit
from cudapy._library.axes import as_tuple, checked_axis, moved_back, moved_last
from cudapy._library.block_sort import LONGEST_ROW, sort_in_blocks
from cudapy._library.radix import rank_of, sorted_keys, sorting_order

SHORT_GPU_ROW = 128
SHORT_CPU_ROW = 32
LEAST_ROW_FOR_A_BLOCK = 32
FEW_GPU_COMPARISONS = 1 << 20
FEW_CPU_COMPARISONS = 1 << 14


def has_own_key(element):
    """Its class gives one integer to sort by. A value that is unequal to itself has the greatest, as a NaN has."""
    return hasattr(element, "_cudapy_sort_key")


def keys_of(element):
    """The most significant first."""
    if has_own_key(element):
        return (rank_of(element._cudapy_sort_key()),)
    if cp.typeof(element).kind == "V":
        return joined_keys(cp.fields_of(element))
    if element.dtype.kind == "c":
        nans = cp.uint8(2 * np.isnan(element.real) + np.isnan(element.imag))
        return nans, rank_of(element.real), rank_of(element.imag)
    return (rank_of(element),)


def joined_keys(fields):
    return () if len(fields) == 0 else keys_of(fields[0]) + joined_keys(fields[1:])


def precedes(first, second):
    if first.dtype.kind in "biuf":
        return (first < second) | ((second != second) & (first == first))
    return keys_of(first) < keys_of(second)


def key_at(element, k):
    return keys_of(element)[k]


def key_count(element):
    return len(keys_of(element))


def refined(order, keys):
    """`order`, sorted once more by the keys that it points at."""
    return jit.stored(order[sorting_order(jit.stored(keys[order]))])


def order_by_keys(flat, k):
    """By the keys from the `k`th on."""
    if flat.dtype.kind in "biuf":
        return sorting_order(flat)
    keys = jit.stored(jit.elementwise(key_at, flat, k))
    if (
        cp.return_type(lambda element: cp.int8(0) if key_count(element) == k + 1 else 0, flat.dtype)
        == cp.int8
    ):
        return sorting_order(keys)
    return refined(order_by_keys(flat, k + 1), keys)


def order_of_rows(rows):
    """Positions in the flattened array."""
    order = order_by_keys(np.ravel(rows), 0)
    if len(rows) > 1 << 16:
        return order[sorting_order(jit.stored((order // rows.shape[1]).astype(cp.uint32)))].copy()
    if len(rows) > 1:
        return order[sorting_order(jit.stored((order // rows.shape[1]).astype(cp.uint16)))].copy()
    return order


def is_short(rows):
    length = rows.shape[1]
    if jit.like_gpu():
        return length <= SHORT_GPU_ROW or length <= FEW_GPU_COMPARISONS // max(rows.size, 1)
    return length <= SHORT_CPU_ROW or length <= FEW_CPU_COMPARISONS // max(rows.size, 1)


def suits_blocks(rows):
    if rows.dtype.kind not in "biuf" or jit.is_traced() or not jit.like_gpu():
        return False
    return LEAST_ROW_FOR_A_BLOCK <= rows.shape[1] <= LONGEST_ROW


def count_places(rows, result, gives_positions):
    row, own = rows[cp.idy], rows[cp.idy, cp.idx]
    place = 0
    for i in range(len(row)):
        place += not precedes(own, row[i]) if i < cp.idx else precedes(row[i], own)
    result[cp.idy, place] = cp.idx if gives_positions else own


def merge(row, source, target, start, middle, end):
    left, right = start, middle
    for place in range(start, end):
        takes_right = left == middle or (right < end and precedes(row[source[right]], row[source[left]]))
        target[place] = source[right if takes_right else left]
        left, right = left + (not takes_right), right + takes_right


def sort_here(rows, result, gives_positions):
    """A merge sort, in the current thread."""
    length = rows.shape[1]
    orders = jit.allocate((2, length), cp.int64, False)
    for r, row in enumerate(rows):
        for i in range(length):
            orders[0, i] = i
        width, turn = 1, 0
        while width < length:
            for start in range(0, length, 2 * width):
                middle, end = min(start + width, length), min(start + 2 * width, length)
                merge(row, orders[turn], orders[1 - turn], start, middle, end)
            width, turn = 2 * width, 1 - turn
        for i, source in enumerate(orders[turn]):
            result[r, i] = source if gives_positions else row[source]


def sort_rows(rows, gives_positions, is_vector):
    is_here = jit.stays_here(rows.size, rows)
    fits_block = jit.on_host() and suits_blocks(rows)
    if is_here or rows.size == 0 or fits_block or is_short(rows):
        result = jit.allocate(rows.shape, cp.int64 if gives_positions else rows.dtype, False)
        if is_here:
            sort_here(rows, result, gives_positions)
        elif fits_block:
            jit.unchecked(sort_in_blocks, rows, result, gives_positions)
        else:
            jit.unchecked(lambda: jit.launch(rows.shape[::-1], count_places, rows, result, gives_positions))
        return result
    if is_vector and not gives_positions and rows.dtype.kind in ("biu" if jit.is_traced() else "biuf"):
        return jit.reshaped(sorted_keys(rows[0]), rows.shape)
    order = order_by_keys(rows[0], 0) if is_vector else order_of_rows(rows)
    if gives_positions:
        return jit.reshaped(order if is_vector else jit.stored(order % rows.shape[1]), rows.shape)
    return jit.reshaped(jit.stored(np.ravel(rows)[order]), rows.shape)


def merge_runs(rows, order, merged, width):
    """Each element finds its place by a search in the neighbouring run."""
    row, source, start = rows[cp.idy], order[cp.idy], cp.idx // (2 * width) * 2 * width
    own, is_left = row[source[cp.idx]], cp.idx < start + width
    first = min(start + width, len(row)) if is_left else start
    low, high = first, min(first + width, len(row))
    while low < high:
        middle = (low + high) >> 1
        other = row[source[middle]]
        if other < own if is_left else not own < other:
            low = middle + 1
        else:
            high = middle
    merged[cp.idy, cp.idx - (0 if is_left else width) + low - first] = source[cp.idx]


def order_by_operator(rows):
    """For elements with a `<` of their own."""
    order, width = jit.stored(jit.ramp(rows.shape) % max(rows.shape[1], 1)), 1
    while width < rows.shape[1]:
        merged = jit.allocate(rows.shape, cp.int64, True)
        jit.launch(rows.shape[::-1], merge_runs, rows, order, merged, width)
        order, width = merged, 2 * width
    return order


def sort_along(a, axis, gives_positions):
    a = np.asarray(a)
    if axis is None:
        return sort_along(np.reshape(a, -1), 0, gives_positions)
    axis = checked_axis(axis, a.ndim)
    last = moved_last(jit.require_stored(a), axis)
    rows = np.reshape(last, (jit.size_of(last.shape[:-1]), last.shape[-1]))
    return moved_back(jit.reshaped(sort_rows(rows, gives_positions, a.ndim == 1), last.shape), axis)


@jit.offers("numpy.argsort _array.argsort")
def argsort(a, axis=-1, kind=None, *, stable=None):
    """Every sort is stable, whichever `kind` is asked for."""
    return sort_along(a, axis, True)


@jit.offers("numpy.sort")
def sorted_copy(a, axis=-1, kind=None, *, stable=None):
    return sort_along(a, axis, False)


@jit.offers("_array.sort")
def sort(a, axis=-1, kind=None, *, stable=None):
    a[...] = sort_along(a, axis, False)


def require_kth(a, kth, axis):
    length = a.size if axis is None else a.shape[checked_axis(axis, a.ndim)]
    for k in as_tuple(kth):
        if not -length <= k < length:
            raise ValueError(f"kth(={k}) out of bounds ({length})")


@jit.offers("numpy.partition")
def partition(a, kth, axis=-1, kind=None):
    """A sorted array is partitioned at every position."""
    require_kth(np.asarray(a), kth, axis)
    return sort_along(a, axis, False)


@jit.offers("numpy.argpartition _array.argpartition")
def argpartition(a, kth, axis=-1, kind=None):
    require_kth(np.asarray(a), kth, axis)
    return sort_along(a, axis, True)


@jit.offers("numpy.lexsort")
def lexsort(keys):
    """Of vectors, or of the rows of a matrix. The last is the most significant."""
    order = argsort(keys[0])
    if order.ndim != 1:
        cp._refuse("np.lexsort() takes vectors as keys")
    for key in keys[1:]:
        if len(key) != len(order):
            raise ValueError("all keys need to be the same shape")
        order = jit.stored(order[argsort(np.asarray(key)[order])])
    return order


@jit.offers("_array.partition")
def partition_in_place(a, kth, axis=-1):
    a[...] = np.partition(a, kth, axis)
